#include "analysis/scopes/account.h"

#include "analysis/scopes/overlap.h"
#include "analysis/scopes/site.h"
#include "base/memory.h"

const char *const dfp_state_names[DFP_STATE_COUNT] = {"running", "runnable", "blocked", "queued",
                                                      "unmeasured"};

/* A cause as the key of a tally. A profile that fits in memory has far fewer than 2^30 texts. */
enum { STATE_BITS = 4, TEXT_BITS = 30 };

static int64_t *time_of(struct dfp_account *account, struct dfp_cause cause)
{
    uint64_t texts = (uint64_t)cause.syscall << TEXT_BITS | cause.kind;
    return &dfp_tally_at(&account->times, (uint64_t)cause.from << 32 | cause.function,
                         texts << STATE_BITS | cause.state)
                ->amount;
}

static enum dfp_time_state state_of(const struct dfp_sum *sum)
{
    return (enum dfp_time_state)(sum->b & ((1 << STATE_BITS) - 1));
}

struct dfp_cause dfp_cause_of_sum(const struct dfp_sum *sum)
{
    return (struct dfp_cause){.state = state_of(sum),
                              .function = (uint32_t)sum->a,
                              .from = (uint32_t)(sum->a >> 32),
                              .kind = (uint32_t)(sum->b >> STATE_BITS) & ((1 << TEXT_BITS) - 1),
                              .syscall = (uint32_t)(sum->b >> (STATE_BITS + TEXT_BITS))};
}

static struct dfp_cause running_cause(const struct dfp_rollup *s, const struct dfp_sample *sample)
{
    struct dfp_site site = dfp_site_of(s, sample->stack);
    return (struct dfp_cause){.state = DFP_RUNNING, .function = site.function, .from = site.from};
}

/* Who woke a thread or took its CPU is left out: it would split one cause into many. */
static struct dfp_cause blocked_cause(const struct dfp_rollup *s, const struct dfp_sample *wait)
{
    struct dfp_wait_key key = dfp_wait_key_of(s, wait, false);
    return (struct dfp_cause){DFP_BLOCKED, key.function, key.from, key.kind, key.syscall};
}

static void add_marks(struct dfp_account *account, const struct dfp_rollup *s, const dfp_u32_array *scopes)
{
    const struct dfp_profile *p = s->profile;

    dfp_each (id, scopes) {
        const struct dfp_scope *scope = &p->scopes.items[*id];
        dfp_tally_at(&account->phases, scope->path, 0)->amount +=
            (int64_t)DFP_MIN(scope->own_ns, scope->duration_ns);
        account->partial |= (scope->flags & DFP_SCOPE_PARTIAL) != 0;
    }
    dfp_each_member (tag, &s->tags, scopes->items[0])
        dfp_tally_at(&account->tags, p->tags.items[*tag].key, p->tags.items[*tag].value)->amount++;
}

void dfp_account_add(struct dfp_account *account, const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_scope *scope = &s->profile->scopes.items[id];
    struct dfp_call_time time;

    dfp_call_time_init(&time, s, id);
    account->calls += (int64_t)scope->calls;
    account->duration_ns += (int64_t)scope->duration_ns;
    account->worked_ns += time.worked_ns;
    add_marks(account, s, &time.scopes);
    dfp_each (sample, &time.samples) {
        if (time.sample_ns == (double)s->cpu->period_ns)
            dfp_push(&account->samples, *sample);
        else
            *time_of(account, running_cause(s, *sample)) +=
                dfp_whole((double)(*sample)->weight * time.sample_ns);
    }
    dfp_each (wait, &time.waits)
        *time_of(account, wait->runnable ? (struct dfp_cause){.state = DFP_RUNNABLE}
                                         : blocked_cause(s, wait->sample)) += dfp_whole(wait->charged_ns);
    dfp_call_time_deinit(&time);
}

static void enter_samples(struct dfp_account *account, const struct dfp_rollup *s)
{
    dfp_sample_array stacks = dfp_merge_stacks(s, &account->samples);

    dfp_each (sample, &stacks)
        *time_of(account, running_cause(s, sample)) += sample->weight * (int64_t)s->cpu->period_ns;
    dfp_array_free(&stacks);
    dfp_array_free(&account->samples);
}

/* Scales the running times, or else the waits, down to fit `room_ns` if they must; gives the room left. */
static int64_t fit(struct dfp_account *account, bool running, int64_t room_ns)
{
    int64_t sum_ns = 0, left_ns = room_ns;
    struct dfp_sum *largest = NULL;

    dfp_each (sum, &account->times.sums)
        sum_ns += (state_of(sum) == DFP_RUNNING) == running ? sum->amount : 0;
    if (sum_ns <= room_ns || !sum_ns)
        return room_ns - sum_ns;
    dfp_each (sum, &account->times.sums) {
        if ((state_of(sum) == DFP_RUNNING) != running)
            continue;
        sum->amount = (int64_t)((__int128)sum->amount * room_ns / sum_ns);
        left_ns -= sum->amount;
        largest = !largest || sum->amount > largest->amount ? sum : largest;
    }
    if (largest)
        largest->amount += left_ns;
    return 0;
}

/* Samples are fitted to all the calls at once. Fitting each call by itself would undercount calls that are
 * shorter than a period, as most get no sample and a few get one that is too long for them. */
void dfp_account_close(struct dfp_account *account, const struct dfp_rollup *s)
{
    enter_samples(account, s);
    int64_t left_ns = fit(account, true, fit(account, false, account->worked_ns));
    bool ran = s->blocked && !account->partial && dfp_has_all_samples(s->profile);

    if (left_ns)
        *time_of(account, (struct dfp_cause){.state = ran ? DFP_RUNNING : DFP_NOT_MEASURED}) += left_ns;
    if (account->duration_ns > account->worked_ns)
        *time_of(account, (struct dfp_cause){.state = DFP_QUEUED}) +=
            account->duration_ns - account->worked_ns;
    dfp_each (sum, &account->times.sums)
        account->state_ns[state_of(sum)] += sum->amount;
}

void dfp_account_free(struct dfp_account *account)
{
    dfp_tally_free(&account->times);
    dfp_tally_free(&account->phases);
    dfp_tally_free(&account->tags);
    dfp_array_free(&account->samples);
}
