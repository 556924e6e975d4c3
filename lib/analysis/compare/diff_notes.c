/* What a reader must know before trusting a comparison: how the runs differ, and what they lack. */
#include "analysis/compare/diff.h"

#include "analysis/figures.h"
#include "analysis/findings/quality.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>

enum { MAX_FLAW_NOTES = 8 };

/* ---- One run ---- */

uint32_t dfp_run_flaws(struct dfp_arena *arena, const struct dfp_run *run, dfp_sentences *sentences)
{
    const int64_t *stats = run->capture.stats;
    uint32_t before = sentences->len;

    if (!run->capture.complete)
        dfp_add_sentence(arena, sentences, "%s is incomplete: its capture did not end, or the file was cut.",
                         run->name);
    if (run->missing_ranks)
        dfp_add_sentence(arena, sentences, "%s is missing %s.", run->name, run->missing_ranks);
    if (stats[DFP_STAT_DROPPED_SCOPES] > 0)
        dfp_add_sentence(arena, sentences, "%s dropped %s scopes, so its totals are too low.", run->name,
                         dfp_count_text(stats[DFP_STAT_DROPPED_SCOPES]).text);
    if (run->heap.len && stats[DFP_STAT_LOST_HEAP_SAMPLES] > 0)
        dfp_add_sentence(arena, sentences, "%s lost %s heap samples, so its bytes are too low.", run->name,
                         dfp_count_text(stats[DFP_STAT_LOST_HEAP_SAMPLES]).text);
    uint32_t fatal = sentences->len - before;
    if (stats[DFP_STAT_LOST_SAMPLES] > 0)
        dfp_add_sentence(arena, sentences, "%s lost %s samples, so its functions' figures are too low.",
                         run->name, dfp_count_text(stats[DFP_STAT_LOST_SAMPLES]).text);
    double stolen = dfp_much_stolen(&run->capture);
    if (stolen > 0)
        dfp_add_sentence(arena, sentences,
                         "%s lost %s of its machine's CPU time to a hypervisor, so its times are too long.",
                         run->name, dfp_percent_text(stolen).text);
    return fatal;
}

static void note_flaws(struct dfp_diff *diff)
{
    uint32_t limit = diff->notes.len + MAX_FLAW_NOTES;

    dfp_each (run, &diff->set->runs)
        dfp_run_flaws(diff->arena, run, &diff->notes);
    if (diff->notes.len <= limit)
        return;
    uint32_t more = diff->notes.len - limit;
    diff->notes.len = limit;
    dfp_add_sentence(diff->arena, &diff->notes, "The runs have %u more flaws like these.", more);
}

/* ---- Settings ---- */

static const char *const sampler_names[] = {"no sampler", "perf events", "CPU timers", "another tool"};

static char *rate_of(const struct dfp_run *run)
{
    return run->capture.sample_hz ? dfp_format("%u Hz", run->capture.sample_hz) : NULL;
}

static char *sampler_of(const struct dfp_run *run)
{
    return dfp_format("%s", sampler_names[run->capture.sampler]);
}

static char *ranks_of(const struct dfp_run *run)
{
    return dfp_format("%u", DFP_MAX(run->ranks, 1));
}

static const struct setting {
    const char *label, *meta_key;
    char *(*read)(const struct dfp_run *run); /* when it is not a meta key; NULL for "unknown" */
    const char *consequence;
} settings[] = {
    {"command", "command", NULL, ""},
    {"sampling rate", NULL, rate_of, " Samples are turned into time, so they still compare."},
    {"sampler", NULL, sampler_of, ""},
    {"number of ranks", NULL, ranks_of,
     " A scope's time is that of its slowest rank, and samples are means over the ranks."},
    {"machine", "host", NULL, ""},
    {"machine's CPU", "cpu_model", NULL, ""},
    {"machine's number of CPUs", "cpus", NULL, ""},
    {"kernel", "kernel", NULL, ""},
    {"sampling of kernel time", "kernel_samples", NULL, " Functions that make system calls do not compare."},
    {"exit status", "exit_status", NULL, ""},
};

static char *read_setting(const struct dfp_runs *set, const struct dfp_run *run,
                          const struct setting *setting)
{
    const char *value = setting->meta_key ? dfp_run_meta(set, run, setting->meta_key, false) : NULL;
    return setting->read ? setting->read(run) : value ? dfp_format("%s", value) : NULL;
}

dfp_run_settings dfp_run_settings_of(struct dfp_arena *arena, const struct dfp_runs *set,
                                     const struct dfp_run *run)
{
    dfp_run_settings values = {0};

    for (size_t i = 0; i < DFP_COUNT(settings); i++)
        dfp_add(arena, &values,
                (struct dfp_run_setting){settings[i].label,
                                         dfp_arena_adopt(arena, read_setting(set, run, &settings[i]))});
    return values;
}

static void note_setting(struct dfp_diff *diff, const struct setting *setting)
{
    const struct dfp_run *first = NULL;
    char *expected = NULL;
    bool differs = false;

    for (uint32_t i = 0; i < diff->set->runs.len && !differs; i++) {
        const struct dfp_run *run = &diff->set->runs.items[i];
        char *value = read_setting(diff->set, run, setting);
        if (value && !expected) {
            expected = value;
            first = run;
            continue;
        }
        differs = value && strcmp(value, expected) != 0;
        if (differs)
            dfp_add_sentence(diff->arena, &diff->notes, "The %s differs: %s in %s, and %s in %s.%s",
                             setting->label, expected, first->name, value, run->name, setting->consequence);
        free(value);
    }
    free(expected);
}

/* ---- What cannot be compared ---- */

static char *describe_weight(const struct dfp_runs *set, const struct dfp_run *run)
{
    if (!run->unit)
        return dfp_format("%s has no samples", run->name);
    return dfp_format("%s has '%s' in %s", run->name, dfp_runs_text(set, run->series),
                      dfp_runs_text(set, run->unit));
}

/* NULL when every run measures the same thing. */
static char *describe_weights(const struct dfp_diff *diff)
{
    const struct dfp_run *first = diff->set->runs.items;

    dfp_each (run, &diff->set->runs) {
        if (diff->unit ? run->series == first->series : run->unit == first->unit)
            continue;
        char *one = describe_weight(diff->set, first), *other = describe_weight(diff->set, run);
        char *both = dfp_format("%s, and %s", one, other);
        free(one);
        free(other);
        return both;
    }
    return NULL;
}

static void note_unclosed(struct dfp_diff *diff)
{
    dfp_each (run, &diff->set->runs) {
        dfp_each (scope, &run->scopes) {
            if (!scope->unclosed)
                continue;
            const char *path = dfp_diff_path(diff, scope->path);
            dfp_add_sentence(diff->arena, &diff->notes,
                             "Calls that never ended are left out, such as %s in %s.", path, run->name);
            return;
        }
    }
}

static void note_repeated_file(struct dfp_diff *diff)
{
    struct dfp_map seen = {0};

    dfp_each (run, &diff->set->runs) {
        if (++*dfp_map_slot(&seen, (uintptr_t)run->name, 0) == 2) {
            dfp_add_sentence(diff->arena, &diff->notes, "%s is given more than once.", run->name);
            break;
        }
    }
    dfp_map_free(&seen);
}

static void note_verdicts_by_cpu_time(struct dfp_diff *diff)
{
    bool any = diff->wall_confidence.by_cpu_time;

    dfp_each (row, &diff->scopes)
        any |= row->confidence.by_cpu_time;
    if (any)
        dfp_add_sentence(diff->arena, &diff->notes,
                         "The machine was busy, so durations vary widely. Where a change inside the noise is "
                         "called slower, its CPU time shows it.");
}

static bool shares_a_scope(const struct dfp_diff *diff)
{
    dfp_each (row, &diff->scopes)
        if (row->sides[DFP_BASE].ran && row->sides[DFP_NEXT].ran)
            return true;
    return false;
}

int dfp_diff_add_notes(struct dfp_diff *diff, struct dfp_error *err)
{
    char *weights = describe_weights(diff);
    int rc = 0;

    if (weights && !diff->unit && !shares_a_scope(diff))
        rc = dfp_fail(err, -EINVAL, "compare profiles of one kind, or choose one with --sample-type",
                      "nothing can be compared: %s", weights);
    else if (weights)
        dfp_add_sentence(
            diff->arena, &diff->notes, "%s: %s.",
            diff->unit ? "The samples may measure different things" : "Functions are not compared", weights);
    free(weights);
    if (diff->set->runs.len == 2)
        diff->caveat = dfp_arena_format(
            diff->arena, "One run a side cannot show how runs vary, so at least %g %% is taken as noise.",
            100 * DFP_ASSUMED_DRIFT);
    note_flaws(diff);
    note_verdicts_by_cpu_time(diff);
    note_unclosed(diff);
    note_repeated_file(diff);
    for (size_t i = 0; i < DFP_COUNT(settings); i++)
        note_setting(diff, &settings[i]);
    return rc;
}
