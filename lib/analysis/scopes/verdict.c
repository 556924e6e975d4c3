#include "analysis/scopes/verdict.h"

#include "analysis/findings/phrases.h"
#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

enum {
    FEWEST_SAMPLES = 5,
    LONG_PERIODS = 20,   /* a scope this long has no excuse for having few samples */
    ROOM_FOR_NAMES = 38, /* bytes; after the first site, the words name only what fits a column */
};

static const double LEAST_NAMED = 0.05;

int64_t dfp_queued_ns(const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    return dfp_row_timed(row) && dfp_knows_idle_time(s, row->flags)
               ? DFP_MAX(row->own_ns - row->own_waits.active_ns, 0)
               : 0;
}

double dfp_scant_sampled_share(const struct dfp_rollup *s, uint32_t id)
{
    const struct dfp_row *row = &s->rows.items[id];
    int64_t time_ns = DFP_MIN(row->own_ns, row->own_waits.active_ns);

    if (s->blocked || !s->cpu || s->cpu != s->weight || !s->cpu->period_ns ||
        !dfp_has_all_samples(s->profile) || s->profile->capture.sampler == DFP_SAMPLER_IMPORTED)
        return NAN;
    int64_t sampled_ns = row->self * (int64_t)s->cpu->period_ns;
    bool scant =
        (uint64_t)time_ns / LONG_PERIODS >= DFP_MAX(s->cpu->period_ns, DFP_MS) && sampled_ns <= time_ns / 2;
    return scant ? dfp_share(sampled_ns, time_ns) : NAN;
}

static size_t bytes_said(const struct dfp_finding *words)
{
    size_t bytes = 0;

    dfp_each (part, &words->parts)
        bytes += strlen(part->text);
    return bytes;
}

/* `whole` is the weight that 100 % stands for. */
static void say_sites(struct dfp_verdict *verdict, const struct dfp_profile *p, double whole)
{
    struct dfp_finding *words = &verdict->words;

    for (uint32_t i = 0; i < verdict->sites.len; i++) {
        struct dfp_site site = verdict->sites.items[i].site;
        double share = dfp_ratio((double)verdict->sites.items[i].weight, whole);
        bool fits = bytes_said(words) + strlen(dfp_site_label(words->arena, p, site)) <= ROOM_FOR_NAMES;
        if (i && !(share >= LEAST_NAMED && fits))
            break;
        bool has_comma = site.from || (i && verdict->sites.items[i - 1].site.from);
        dfp_say_site(words, !words->parts.len ? "" : has_comma ? "; " : ", ", p, site);
        dfp_say(words, " %s", dfp_percent_text(share).text);
    }
}

static void say_wait(struct dfp_finding *words, const struct dfp_profile *p,
                     const struct dfp_wait_place *wait)
{
    if (wait->caught)
        dfp_say_waiting_function(words, "", p, wait->function);
    else
        dfp_say(words, "%s", wait->runnable ? DFP_RUNNABLE_LABEL : DFP_UNCAUGHT_LABEL);
    dfp_say_waiting_function(words, ", from ", p, wait->from);
    if (wait->category == DFP_BY_LOCK && wait->targets == 1)
        dfp_say(words, ", for %s", wait->target);
    if (wait->other)
        dfp_say(words, ", %s by %s", wait->runnable ? "taken" : "woken", wait->other);
}

const struct dfp_verdict *dfp_verdict_of(struct dfp_arena *arena, const struct dfp_rollup *s, uint32_t id,
                                         const dfp_sample_array *stacks)
{
    const struct dfp_row *row = &s->rows.items[id];
    struct dfp_verdict verdict = {.share = NAN, .words = {.kind = "verdict", .arena = arena}};
    double queued = dfp_share(dfp_queued_ns(s, id), row->own_ns), sampled = dfp_scant_sampled_share(s, id);

    if (queued > 0.5) {
        verdict.state = DFP_QUEUED;
        verdict.share = queued;
        dfp_say(&verdict.words, "queued %s", dfp_percent_text(queued).text);
        return dfp_keep(arena, verdict);
    }
    if ((verdict.wait = dfp_main_wait(arena, s, id))) {
        verdict.state = verdict.wait->runnable ? DFP_RUNNABLE : DFP_BLOCKED;
        say_wait(&verdict.words, s->profile, verdict.wait);
        return dfp_keep(arena, verdict);
    }
    if (!isnan(sampled)) {
        verdict.state = DFP_NOT_MEASURED;
        verdict.share = 1 - sampled;
        dfp_say(&verdict.words, DFP_NOT_MEASURED_LABEL " %s", dfp_percent_text(verdict.share).text);
    }
    if (s->weight != s->cpu || row->self >= FEWEST_SAMPLES)
        verdict.sites = dfp_rank_sites(arena, s, stacks);
    say_sites(&verdict, s->profile, (double)row->self / (isnan(sampled) ? 1 : sampled));
    return verdict.words.parts.len ? dfp_keep(arena, verdict) : NULL;
}
