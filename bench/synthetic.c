/* Writes a made-up but realistic profile of a given size: a server whose threads run operations with nested
 * phases, a long tail of slow calls, and skewed stacks. The program comes from the sizes alone, and the run
 * from the seed and the rank, so that two files can be compared or merged. */
#include "artifact/writer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/append.h"
#include "profile/series.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

#define SETTINGS(X)                                                                                          \
    X(samples, 100000)                                                                                       \
    X(scopes, 10000)                                                                                         \
    X(stacks, 5000) /* distinct ones */                                                                      \
    X(depth, 40)    /* of the deepest stack */                                                               \
    X(threads, 8)                                                                                            \
    X(names, 0) /* distinct operation names; 0: the usual four */                                            \
    X(seed, 1)                                                                                               \
    X(rank, 0)                                                                                               \
    X(ranks, 0)  /* 0: not an MPI job */                                                                     \
    X(slower, 0) /* percent added to each "execute/scan" */                                                  \
    X(pieces, 0) /* as this many rotated files of at least a minute, OUTPUT.N.dfprofile */                   \
    X(waits, 0)  /* 1: each "commit" blocks in fsync */

static struct {
#define X(name, preset) uint64_t name;
    SETTINGS(X)
#undef X
} settings = {
#define X(name, preset) preset,
    SETTINGS(X)
#undef X
};

enum { PERIOD_NS = 1003009, CPU = 0, BLOCKED = 1, STEP_SCAN = 4, STEP_COMMIT = 7 };

/* An operation, in the order it runs. `share` is each step's own part of the time. */
static const struct {
    const char *name;
    uint32_t parent;
    double share;
} steps[] = {{NULL, 0, 0.04},   {"parse", 0, 0.10}, {"plan", 0, 0.06}, {"execute", 0, 0.05},
             {"scan", 3, 0.35}, {"join", 3, 0.20},  {"sort", 3, 0.12}, {"commit", 0, 0.08}};
static const char *const operations[] = {"query", "query", "query", "insert", "update", "compact"};

enum { STEP_COUNT = DFP_COUNT(steps), OPERATION_COUNT = DFP_COUNT(operations) };

static struct dfp_profile profile;
static dfp_u32_array stacks_of[STEP_COUNT];
static uint64_t random_state;

static double uniform(void)
{
    return (double)(dfp_hash_pair(++random_state, 0x5eed) >> 11) * 0x1p-53;
}

/* Low numbers are far more likely. */
static uint32_t skewed(uint32_t count)
{
    return (uint32_t)(pow(uniform(), 4) * count);
}

static uint32_t take_text(char *text)
{
    uint32_t id = dfp_profile_text(&profile, text);
    free(text);
    return id;
}

static uint32_t add_frame(uint32_t name, uint32_t module, uint32_t line)
{
    uint32_t file = take_text(dfp_format("/src/server/part%u.cc", name % 97));
    uint32_t function = dfp_profile_function(
        &profile,
        (struct dfp_function){.name = name, .module = module, .file = file, .line = name % 400 + 1});

    return dfp_profile_frame(&profile, (struct dfp_frame){.address = 0x1000 + function * 256 + line * 8,
                                                          .function = function,
                                                          .file = file,
                                                          .line = name % 400 + 2 + line});
}

static uint32_t call(uint32_t stack, const char *name)
{
    return dfp_profile_stack(&profile, stack, add_frame(dfp_profile_text(&profile, name), 1, 0));
}

static uint32_t random_frame(void)
{
    static const char *const nouns[] = {"Table", "Index", "Page", "Row", "Cursor", "Arena", "Column"};
    static const char *const verbs[] = {"read", "find", "merge", "decode", "hash", "copy", "compare", "emit"};
    uint32_t n = skewed((uint32_t)DFP_MIN(settings.stacks / 8 + 20, 20000));
    const char *noun = nouns[n % DFP_COUNT(nouns)], *verb = verbs[n % DFP_COUNT(verbs)];
    char *name = n % 3
                     ? dfp_format("db::%s<std::vector<long, std::allocator<long> > >::%s_%u(db::Row const&)",
                                  noun, verb, n)
                     : dfp_format("%s_block_%u", verb, n);

    return add_frame(take_text(name), n % 4 ? 1 : 2, skewed(6));
}

/* Each new stack branches from one made before it. The first under each step is the deepest. */
static void build_program(void)
{
    static const char *const modules[] = {"/opt/server/bin/server", "/opt/server/lib/libstore.so"};
    uint32_t entries[STEP_COUNT];
    dfp_u32_array frames = {0};

    for (size_t i = 0; i < DFP_COUNT(modules); i++)
        dfp_profile_module(&profile, (struct dfp_module){.path = dfp_profile_text(&profile, modules[i]),
                                                         .build_id = take_text(dfp_format("%040zx", i + 1)),
                                                         .symbols = DFP_SYMBOLS_DEBUG});
    entries[0] = call(call(call(call(0, "clone3"), "start_thread"), "worker_main"), "handle_request");
    for (uint32_t i = 1; i < STEP_COUNT; i++)
        entries[i] = call(entries[steps[i].parent], steps[i].name);
    for (uint64_t made = 0; made < DFP_MAX(settings.stacks, STEP_COUNT); made++) {
        dfp_u32_array *pool = &stacks_of[made % STEP_COUNT];
        uint32_t stack = entries[made % STEP_COUNT], added = 1 + skewed(5);
        if (pool->len && uniform() < 0.9)
            stack = pool->items[(uint32_t)(uniform() * pool->len)];
        for (uint32_t up = skewed(8); up && stack != entries[made % STEP_COUNT]; up--)
            stack = profile.stacks.items[stack].parent;
        dfp_stack_frames(&profile, stack, &frames);
        uint64_t depth = pool->len ? DFP_MIN(frames.len + added, settings.depth) : settings.depth;
        for (uint64_t level = frames.len; level < depth; level++)
            stack = dfp_profile_stack(&profile, stack, random_frame());
        dfp_push(pool, stack);
    }
    dfp_array_free(&frames);
}

static void describe_capture(void)
{
    uint32_t server = dfp_profile_text(&profile, "server"), pid = 4000 + (uint32_t)settings.rank * 100;
    char number[24];

    profile.capture.complete = true;
    profile.capture.sampler = DFP_SAMPLER_PERF;
    profile.capture.sample_hz = 1000;
    profile.capture.start_unix_ns = INT64_C(1700000000) * (int64_t)DFP_SECOND;
    dfp_profile_set_meta(&profile, "name", "server", false);
    dfp_profile_set_meta(&profile, "command", "server --synthetic", false);
    dfp_add_series_of(&profile, DFP_WEIGHT_CPU, PERIOD_NS);
    if (settings.waits) {
        dfp_profile_set_meta(&profile, "waits", "switches", false);
        dfp_add_series_of(&profile, DFP_WEIGHT_BLOCKED, 1);
        dfp_add_series_of(&profile, DFP_WEIGHT_RUNNABLE, 1);
    }
    if (settings.ranks) {
        dfp_profile_set_meta(&profile, "job", "synthetic", false);
        snprintf(number, sizeof number, "%lu", settings.rank);
        dfp_profile_set_meta(&profile, "rank", number, false);
        snprintf(number, sizeof number, "%lu", settings.ranks);
        dfp_profile_set_meta(&profile, "ranks", number, false);
    }
    dfp_push(&profile.processes, (struct dfp_process){.pid = pid,
                                                      .name = server,
                                                      .command = server,
                                                      .rank = settings.ranks ? (int32_t)settings.rank : -1});
    for (uint32_t i = 0; i < settings.threads; i++)
        dfp_push(
            &profile.threads,
            (struct dfp_thread){.tid = pid + i, .process = 1, .name = take_text(dfp_format("worker-%u", i))});
}

/* A thread's end_ns is its clock. It is sampled each time the clock passes a multiple of the period. */
static void compute(uint32_t thread, uint32_t scope, uint32_t step, uint64_t duration_ns)
{
    uint64_t *now_ns = &profile.threads.items[thread].end_ns, end_ns = *now_ns + duration_ns;

    for (uint64_t due_ns = (*now_ns / PERIOD_NS + 1) * PERIOD_NS; due_ns <= end_ns; due_ns += PERIOD_NS)
        dfp_push(&profile.series.items[CPU].samples,
                 (struct dfp_sample){.time_ns = due_ns,
                                     .weight = 1,
                                     .thread = thread,
                                     .stack = stacks_of[step].items[skewed(stacks_of[step].len)],
                                     .scope = scope});
    *now_ns = end_ns;
}

static uint32_t add_label(uint32_t parent, const char *key, const char *text)
{
    return dfp_profile_label(&profile, (struct dfp_label){.parent = parent,
                                                          .key = dfp_profile_text(&profile, key),
                                                          .text = dfp_profile_text(&profile, text)});
}

static void block(uint32_t thread, uint32_t scope, uint64_t duration_ns)
{
    uint32_t libc = dfp_profile_module(
        &profile, (struct dfp_module){.path = dfp_profile_text(&profile, "/usr/lib/libc.so.6"),
                                      .symbols = DFP_SYMBOLS_DEBUG});
    uint32_t caller = call(call(call(call(0, "clone3"), "worker_main"), "commit"), "wal_flush");
    uint32_t stack =
        dfp_profile_stack(&profile, caller, add_frame(dfp_profile_text(&profile, "fsync"), libc, 0));

    dfp_push(&profile.series.items[BLOCKED].samples,
             (struct dfp_sample){.time_ns = profile.threads.items[thread].end_ns,
                                 .weight = (int64_t)duration_ns,
                                 .thread = thread,
                                 .stack = stack,
                                 .scope = scope,
                                 .labels = add_label(add_label(0, "syscall", "fsync"), "kind", "file")});
    profile.threads.items[thread].end_ns += duration_ns;
}

static uint32_t operation_name(void)
{
    if (settings.names)
        return take_text(dfp_format("request-%.0f", floor(uniform() * (double)settings.names)));
    return dfp_profile_text(&profile, operations[(size_t)(uniform() * OPERATION_COUNT)]);
}

/* One operation in 25 misses a cache, and its scan takes eight times as long. */
static void run_operation(uint32_t thread, double mean_ns)
{
    const uint64_t *now_ns = &profile.threads.items[thread].end_ns;
    uint32_t name = operation_name();
    uint32_t first = profile.scopes.len;
    bool missed = uniform() < 0.04;

    for (uint32_t step = 0; step < STEP_COUNT; step++) {
        double own_ns =
            mean_ns * steps[step].share * (0.7 + 0.6 * uniform()) / (1 + 0.04 * 7 * steps[STEP_SCAN].share);
        uint32_t scope = profile.scopes.len;
        struct dfp_scope row = {.start_ns = *now_ns,
                                .parent = step ? first + steps[step].parent : 0,
                                .thread = thread,
                                .name = step ? dfp_profile_text(&profile, steps[step].name) : name};
        if (step == STEP_SCAN)
            own_ns *= (missed ? 8 : 1) * (1 + (double)settings.slower / 100);
        compute(thread, scope, step, (uint64_t)own_ns);
        if (settings.waits && step == STEP_COMMIT)
            block(thread, scope, (uint64_t)(own_ns * 4));
        row.self_active_ns = *now_ns - row.start_ns;
        dfp_push(&profile.scopes, row);
        for (; scope; scope = profile.scopes.items[scope].parent)
            profile.scopes.items[scope].end_ns = *now_ns;
    }
    profile.scopes.items[first].result = dfp_profile_text(&profile, uniform() < 0.01 ? "error" : "ok");
    dfp_push(&profile.tags, (struct dfp_tag){first, dfp_profile_text(&profile, "cache"),
                                             dfp_profile_text(&profile, missed ? "miss" : "hit")});
    dfp_push(&profile.counters, (struct dfp_counter){(int64_t)(uniform() * 2000), first + STEP_SCAN,
                                                     dfp_profile_text(&profile, "rows")});
}

static void run_server(void)
{
    uint64_t count = (settings.scopes + STEP_COUNT - 1) / STEP_COUNT, cpu_ns = settings.samples * PERIOD_NS;

    random_state = dfp_hash_pair(settings.seed, settings.rank + 1);
    for (uint64_t i = 0; i < count; i++)
        run_operation(1 + (uint32_t)(i % settings.threads), (double)cpu_ns / (double)count);
    for (uint32_t i = 0; !count && i < settings.threads * STEP_COUNT; i++)
        compute(1 + i / STEP_COUNT, 0, i % STEP_COUNT, cpu_ns / settings.threads / STEP_COUNT);
    dfp_each_row (thread, &profile.threads)
        profile.capture.to_ns = DFP_MAX(profile.capture.to_ns, thread->end_ns);
    profile.processes.items[1].end_ns = profile.capture.to_ns;
    memset(profile.capture.stats, 0, sizeof profile.capture.stats);
    profile.capture.stats[DFP_STAT_USER_NS] = profile.capture.stats[DFP_STAT_SAMPLED_CPU_NS] =
        (int64_t)profile.series.items[CPU].samples.len * PERIOD_NS;
}

/* Gives the output's path; NULL for a bad command line. */
static const char *parse_arguments(int argc, char **argv)
{
#define X(name, preset) {#name, required_argument, NULL, 0},
    static const struct option options[] = {SETTINGS(X){0}};
#undef X
#define X(name, preset) &settings.name,
    uint64_t *const targets[] = {SETTINGS(X)};
#undef X
    const char *path = NULL;

    for (int code, place; (code = getopt_long(argc, argv, "o:", options, &place)) != -1;) {
        if (code == 'o')
            path = optarg;
        else if (code || !dfp_parse_count(optarg, targets[place]))
            return NULL;
    }
    return optind == argc && settings.threads ? path : NULL;
}

/* As the collector would, with a sixtieth of the samples in the first chunk. */
static int write_piece(int fd, const char *path, uint64_t piece, struct dfp_error *err)
{
    struct dfp_writer *writer = dfp_writer_open(fd, path, &profile);
    const struct dfp_series *cpu = &profile.series.items[CPU];
    uint64_t base = piece * profile.scopes.len;

    for (uint32_t i = 1; i < profile.scopes.len; i++) {
        const struct dfp_scope *scope = &profile.scopes.items[i];
        dfp_writer_scope(writer, base + i, scope->parent ? base + scope->parent : 0, scope);
    }
    dfp_each (sample, &cpu->samples) {
        dfp_writer_sample(writer, CPU, sample->scope ? base + sample->scope : 0, sample);
        if (sample == cpu->samples.items + cpu->samples.len / 60)
            dfp_writer_flush(writer, err);
    }
    int rc = dfp_writer_finish(writer, err);
    dfp_writer_close(writer);
    return rc;
}

static int write_file(const char *path, uint64_t piece, struct dfp_error *err)
{
    struct dfp_output out;
    int rc = dfp_output_open(&out, path, false, err);

    if (rc < 0)
        return rc;
    return dfp_output_close(&out,
                            piece ? write_piece(fileno(out.stream), path, piece, err)
                                  : dfp_artifact_write(fileno(out.stream), path, &profile, err),
                            err);
}

static int write_pieces(const char *stem, struct dfp_error *err)
{
    uint64_t piece_ns = DFP_MAX(profile.capture.to_ns, 60 * DFP_SECOND);
    int rc = 0;

    dfp_profile_set_meta(&profile, "capture_id", "synthetic", false);
    for (uint64_t piece = 1; piece <= settings.pieces && rc >= 0; piece++) {
        char *path = dfp_format("%s.%06lu.dfprofile", stem, piece), number[24];
        snprintf(number, sizeof number, "%lu", piece);
        dfp_profile_set_meta(&profile, "piece", number, false);
        profile.capture.to_ns = piece * piece_ns;
        rc = write_file(path, piece, err);
        dfp_profile_shift(&profile, piece_ns);
        free(path);
    }
    return rc;
}

int main(int argc, char **argv)
{
    const char *path = parse_arguments(argc, argv);
    struct dfp_error err;

    if (!path) {
#define X(name, preset) " [--" #name " " #preset "]"
        fputs("Usage: synthetic -o FILE" SETTINGS(X) "\n", stderr);
#undef X
        return 2;
    }
    dfp_profile_init(&profile);
    describe_capture();
    build_program();
    run_server();
    dfp_profile_finish(&profile);
    dfp_make_parents(path);
    int rc = settings.pieces ? write_pieces(path, &err) : write_file(path, 0, &err);
    if (rc < 0)
        fprintf(stderr, "synthetic: %s\n", err.cause);
    return rc < 0 ? 2 : 0;
}
