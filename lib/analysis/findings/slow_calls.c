#include "analysis/findings/slow_calls.h"

#include "analysis/findings/lock_words.h"
#include "analysis/findings/phrases.h"
#include "base/memory.h"

#include <string.h>

enum { LINES_SAID = 3 };

static const double LEAST_SAID = 0.05, NEARLY_ALL = 0.97, MOST = 0.5;

static void say_durations(struct dfp_finding *finding, const struct dfp_rollup *s,
                          const struct dfp_slow_group *group)
{
    const struct dfp_ledger *ledger = group->ledger;
    struct dfp_short_text shortest = dfp_time_text(group->min_ns), longest = dfp_time_text(group->max_ns);

    dfp_say(finding, "%s of the %s calls of ", dfp_count_text(ledger->calls).text,
            dfp_count_text(group->of_calls).text);
    dfp_say_scope(finding, s, group->row);
    if (ledger->calls == 1) {
        dfp_say(finding, " (");
        dfp_say_link(finding, DFP_LINK_CALL, group->instance, dfp_call_id(group->row, group->place).text);
        dfp_say(finding, ") took %s", longest.text);
    } else if (!strcmp(shortest.text, longest.text)) {
        dfp_say(finding, " took %s each", longest.text);
    } else {
        dfp_say(finding, " took %s to %s", shortest.text, longest.text);
    }
    dfp_say(finding,
            ledger->typical_is_mean ? ", against a mean of %s for those that were summarised."
                                    : ", against a typical %s.",
            dfp_time_text(ledger->whole.typical_ns).text);
}

static void say_cause(struct dfp_finding *finding, const struct dfp_profile *p,
                      const struct dfp_ledger_line *line)
{
    const struct dfp_cause *cause = &line->cause;

    if (cause->state == DFP_RUNNING && cause->function) {
        dfp_say_site(finding, "running in ", p, (struct dfp_site){cause->function, cause->from});
    } else if (cause->state == DFP_RUNNING) {
        dfp_say(finding, line->rest ? "running, in no one function" : "running, with no samples");
    } else if (cause->state == DFP_BLOCKED && line->rest) {
        dfp_say(finding, "blocked, in no one place");
    } else if (cause->state == DFP_BLOCKED) {
        dfp_say(finding, "blocked");
        dfp_say_wait_place(
            finding, p,
            dfp_keep(finding->arena,
                     dfp_wait_place_of_key(p, (struct dfp_wait_key){.function = cause->function,
                                                                    .from = cause->from,
                                                                    .kind = cause->kind,
                                                                    .syscall = cause->syscall})));
    } else {
        dfp_say(finding, "%s", line->label);
    }
}

/* A cause can exceed the gap, when slow calls spend less elsewhere; it is then said to be all of it. */
static void say_lines(struct dfp_finding *finding, const struct dfp_profile *p,
                      const struct dfp_ledger *ledger)
{
    double said = 0;

    dfp_say(finding, " Of the extra %s%s", dfp_time_text(ledger->whole.gap_ns).text,
            ledger->calls > 1 ? " a call" : "");
    for (uint32_t i = 0; i < DFP_MIN(ledger->lines.len, LINES_SAID) && said < NEARLY_ALL; i++) {
        const struct dfp_ledger_line *line = &ledger->lines.items[i];
        if (i && line->gap.share < LEAST_SAID)
            break;
        dfp_say(finding, "%s %s is ", i ? ";" : ",", dfp_percent_text(fmin(line->gap.share, 1)).text);
        say_cause(finding, p, line);
        said += line->gap.share;
    }
    dfp_say(finding, ".");
}

static void say_locks(struct dfp_finding *finding, const struct dfp_profile *p,
                      const struct dfp_ledger *ledger)
{
    for (uint32_t i = 0; ledger->locks && i < ledger->locks->locks.len; i++) {
        const struct dfp_contended_lock *lock = &ledger->locks->locks.items[i];
        if (dfp_share(lock->time_ns, ledger->calls) <
            (i ? MOST / 2 : LEAST_SAID) * (double)ledger->whole.gap_ns)
            break;
        dfp_say(finding, " %s waited %s%s", ledger->calls > 1 ? "They" : "It",
                dfp_time_text(lock->time_ns).text, ledger->calls > 1 ? " in all" : "");
        dfp_say_lock(finding, p, lock);
        dfp_say(finding, ".");
    }
}

static const char *remedy_for(const struct dfp_rollup *s, const struct dfp_ledger *ledger)
{
    if (ledger->states[DFP_NOT_MEASURED].share >= MOST && !s->blocked &&
        s->profile->capture.sampler != DFP_SAMPLER_IMPORTED && dfp_has_all_samples(s->profile))
        return "Record with --waits to see where that time went.";
    return NULL;
}

void dfp_add_slow_finding(struct dfp_findings *list, const struct dfp_rollup *s,
                          const struct dfp_slow_group *group)
{
    const struct dfp_ledger *ledger = group->ledger;
    const struct dfp_ledger_phase *phase = ledger->phases.items;
    const struct dfp_ledger_tag *tag = ledger->tags.items;
    struct dfp_finding *finding = dfp_add_note(list, "slow_calls", remedy_for(s, ledger));

    say_durations(finding, s, group);
    say_lines(finding, s->profile, ledger);
    say_locks(finding, s->profile, ledger);
    if (phase && phase->scope != group->row) {
        dfp_say(finding, " ");
        dfp_say_scope(finding, s, phase->scope);
        dfp_say(finding, " makes %s of the difference.", dfp_percent_text(fmin(phase->gap.share, 1)).text);
    }
    if (tag)
        dfp_say(finding, " %s of them have %s=%s, against %s of typical ones.",
                dfp_percent_text(tag->slow_share).text, tag->key, tag->value,
                dfp_percent_text(tag->typical_share).text);
}
