/* Threads that make every kind of marker at random, sound or not. It is compiled together with the client's
 * sources, under a sanitizer. */
#include "host.h"

#include "client/membership.h"
#include "sampler/shared/answerer.h"
#include "sampler/shared/consumers.h"

enum { THREADS = 3, PASSED = 16, HELD = 32 };

static _Atomic df_scope passed[PASSED]; /* from thread to thread */
static _Atomic uint64_t begun;
static _Atomic bool calm;

/* A run of one letter, which its length decides, so that a torn copy shows. */
static const char *make_text(char *text, size_t len)
{
    memset(text, 'a' + (int)(len % 26), len);
    text[len] = '\0';
    return text;
}

static void make_marker(unsigned *seed, df_scope held[HELD])
{
    char text[DFP_NAME_LIMIT + 1];
    unsigned kind = (unsigned)rand_r(seed) % 16, choice = (unsigned)rand_r(seed);
    const char *name = make_text(text, choice % 64 ? choice % 5 : choice / 64 % sizeof text);
    df_scope *scope = &held[choice % HELD];

    if (kind < 6) {
        df_scope_end(*scope);
        *scope = kind < 3    ? df_phase_begin(name)
                 : kind == 3 ? df_operation_begin(name)
                             : df_scope_begin(held[choice / HELD % HELD], name, choice >> 12 & 3);
        begun += *scope != 0;
    } else if (kind < 9) {
        DF_PHASE("quick");
        begun++;
    } else if (kind == 9) {
        *scope = atomic_exchange(&passed[choice / HELD % PASSED], *scope);
    } else if (kind == 10) {
        df_scope_enter(*scope);
        df_scope_add(df_scope_current(), name, choice);
        df_scope_leave(*scope);
    } else if (kind == 11) {
        df_scope_leave(*scope);
    } else if (kind == 12) {
        df_scope_result(*scope, name);
    } else {
        df_scope_tag(*scope, name, name);
    }
}

static void *rage(void *first_seed)
{
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    df_scope held[HELD] = {0};

    for (int i = 0; i < 20000; i++)
        make_marker(&seed, held);
    return NULL;
}

/* One thread after another, so that rings and thread states are used again. */
static void *keep_raging(void *number)
{
    for (uintptr_t seed = (uintptr_t)number; !calm; seed += THREADS)
        in_thread(rage, (void *)seed);
    return NULL;
}

static void during_a_storm(void (*act)(void))
{
    pthread_t threads[THREADS];

    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(keep_raging, (void *)i);
    act();
    calm = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* ---- With the consumer in the same program ---- */

static struct dfp_pool pool;
static struct dfp_answerer answerer;
static struct dfp_consumers consumers;
static struct dfp_order order;
static uint64_t begins_read, goodbyes;
static bool both_ends_here;

static void check_text(const char *text)
{
    char expected[DFP_NAME_LIMIT + 1];
    CHECK(!strcmp(text, "quick") || !strcmp(text, make_text(expected, strlen(text))));
}

static void take(void *unused, const struct dfp_event *event)
{
    (void)unused;
    CHECK(event->type != DFP_EVENT_DAMAGE);
    begins_read += event->type == DFP_EVENT_BEGIN;
    if (event->type == DFP_EVENT_SUMS && event->sums.step == DFP_SUMS_START)
        begins_read += event->sums.last->depth;
    if (event->type == DFP_EVENT_SUMS && event->sums.step == DFP_SUMS_ENTRY &&
        event->sums.record == DFP_SUM_CELL)
        begins_read += event->sums.cell.count;
    if (event->type == DFP_EVENT_NAME || event->type == DFP_EVENT_TAG)
        check_text(event->marker.key);
    if (event->type == DFP_EVENT_TAG)
        check_text(event->marker.value);
    if (event->type == DFP_EVENT_GOODBYE) {
        dfp_consumer_close(event->consumer);
        goodbyes++;
    }
}

/* A thread may still be applying its last commit, or preparing one that will fail. The consumer reads those
 * words of a stretch along with the rest, and does not use them. */
const char *__tsan_default_suppressions(void) // NOLINT(bugprone-reserved-identifier)
{
    return "race:close_stretch\nrace:decode_sums\n";
}

static void read_rings(void)
{
    uint64_t horizon_ns = dfp_ticks_read(&consumers.ticks);

    dfp_consumers_gather(&consumers, &order);
    dfp_order_run(&order, horizon_ns);
}

static void read_for_some_threads(void)
{
    while (goodbyes < 4 * THREADS) {
        read_rings();
        usleep(200);
    }
}

/* ThreadSanitizer goes by address, so both ends must use one mapping of each segment. */
void *__real_shmat(int id, const void *address, int flags); // NOLINT(bugprone-reserved-identifier)

void *__wrap_shmat(int id, const void *address, int flags) // NOLINT(bugprone-reserved-identifier)
{
    static _Atomic int ids[256];
    static void *_Atomic mappings[256];
    static _Atomic unsigned count;
    void *memory =
        __real_shmat(id, address, flags); /* also when it is not used, so that it counts as a user */

    for (unsigned i = 0; both_ends_here && i < count; i++)
        if (ids[i] == id)
            return mappings[i];
    if (both_ends_here) {
        ids[count] = id;
        mappings[count] = memory;
        count++;
    }
    return memory;
}

SCENE(both_ends)
{
    struct dfp_error err;

    both_ends_here = true;
    CHECK(dfp_pool_init(&pool, &err) == 0);
    dfp_consumers_init(&consumers, &pool, (struct dfp_sink){.take = take});
    pool.control->ticks_are_tsc = consumers.ticks.are_tsc;
    pool.control->sees_tasks = true;
    CHECK(dfp_answerer_start(&answerer, &pool, &err) == 0);
    CHECK(dfp_join(pool.control->address) == 0);

    during_a_storm(read_for_some_threads);
    read_rings();
    CHECK(begins_read > 0 &&
          begins_read + consumers.losses[DFP_LOSS_DROPPED] + pool.mailbox->dropped_scopes == begun);
}

/* ---- With a real collector ---- */

static void start_and_stop(void)
{
    struct df_options whole = DF_OPTIONS_INIT, one = DF_OPTIONS_INIT;
    df_scope operation;

    whole.artifact_path = "x.dfprofile";
    one.artifact_path = "one.dfprofile";
    for (int i = 0; i < 3; i++) {
        CHECK(df_start(&whole) == 0);
        CHECK(df_start(&whole) == -EBUSY && *df_last_error());
        CHECK(df_profile_begin("one", &one, &operation) == 0);
        rage(NULL);
        CHECK(df_profile_end(operation) == 0 && df_stop() == 0);
    }
}

SCENE(restarts)
{
    during_a_storm(start_and_stop);
}
