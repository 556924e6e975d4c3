#include "formats/read/reader.h"

#include "base/text.h"
#include "profile/fold.h"

#include <stdarg.h>

/* A scope is shown by its whole path, so the cost of nesting them is quadratic. */
enum { MAX_STACK_DEPTH = 20000, MAX_SCOPE_DEPTH = 2000 };

static const char NOT_A_REAL_PROFILE[] =
    "check that the file is what its tool wrote; see man 7 dfprof-formats";

void dfp_reader_deinit(struct dfp_reader *in)
{
    dfp_array_free(&in->stack_depths);
    dfp_array_free(&in->scope_depths);
    dfp_map_free(&in->processes);
    dfp_map_free(&in->threads);
}

void dfp_reader_fail(struct dfp_reader *in, int code, const char *remedy, const char *format, ...)
{
    char cause[sizeof in->err->cause];
    va_list args;

    if (in->failed)
        return;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    dfp_fail(in->err, code, remedy, "%s: %s", in->title, cause);
    in->failed = true;
}

void dfp_reader_notice(struct dfp_reader *in, const char *format, ...)
{
    char text[400];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    dfp_push(&in->profile->notices, (struct dfp_notice){.text = dfp_profile_text(in->profile, text)});
}

uint32_t dfp_reader_bad_reference(struct dfp_reader *in, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!in->bad_references++)
        vsnprintf(in->first_bad_reference, sizeof in->first_bad_reference, format, args);
    va_end(args);
    return DFP_BROKEN;
}

/* ---- Rows ---- */

static bool is_address(const char *text)
{
    uint64_t address;
    return !strncmp(text, "0x", 2) &&
           dfp_slice_uint((struct dfp_slice){text + 2, strlen(text + 2)}, 16, &address);
}

static uint32_t implied_flags(const char *name, const char *module)
{
    size_t len = strlen(name), module_len = strlen(module);

    if (!strcmp(name, DFP_TRUNCATED_NAME) || !strcmp(name, DFP_NO_STACK_NAME) ||
        !strcmp(name, DFP_IMPORT_NO_STACK) || !strcmp(name, DFP_SYSTEM_CODE_NAME))
        return DFP_FUNCTION_SYNTHETIC;
    if (!strcmp(name, DFP_KERNEL_NAME))
        return DFP_FUNCTION_SYNTHETIC | DFP_FUNCTION_KERNEL;
    if (!strncmp(module, "[kernel.", 8) || (len > 4 && !strcmp(name + len - 4, "_[k]")))
        return DFP_FUNCTION_KERNEL;
    if (is_address(name) || !strcmp(name, "[unknown]") || !strcmp(name, "[unresolved]") ||
        (!strncmp(name, module, module_len) && name[module_len] == '+' && is_address(name + module_len + 1)))
        return DFP_FUNCTION_UNRESOLVED;
    return 0;
}

uint32_t dfp_reader_function(struct dfp_reader *in, struct dfp_function function)
{
    struct dfp_profile *p = in->profile;
    uint32_t known = p->functions.len, id = dfp_profile_function(p, function);

    if (id == known)
        p->functions.items[id].flags |= implied_flags(
            dfp_text(p, function.name), dfp_basename(dfp_text(p, p->modules.items[function.module].path)));
    return id;
}

uint32_t dfp_reader_named_frame(struct dfp_reader *in, uint32_t name)
{
    uint32_t function = dfp_reader_function(in, (struct dfp_function){.name = name});
    return dfp_profile_frame(in->profile, (struct dfp_frame){.function = function});
}

uint32_t dfp_reader_raw_frame(struct dfp_reader *in, uint32_t module, uint64_t address, uint32_t flags)
{
    struct dfp_profile *p = in->profile;
    const char *file = dfp_basename(dfp_text(p, p->modules.items[module].path));
    char *name = dfp_format("%.255s%s0x%" PRIx64, file, *file ? "+" : "", address);
    struct dfp_function function = {
        .name = dfp_profile_text(p, name), .module = module, .flags = DFP_FUNCTION_UNRESOLVED};

    free(name);
    return dfp_profile_frame(p, (struct dfp_frame){.address = address,
                                                   .function = dfp_reader_function(in, function),
                                                   .flags = flags});
}

static void note_depth(struct dfp_reader *in, dfp_u32_array *depths, uint32_t parent, uint32_t limit,
                       const char *what)
{
    if (!depths->len)
        dfp_push(depths, 0);
    dfp_push(depths, depths->items[parent] + 1);
    if (*dfp_last(depths) > limit)
        dfp_reader_fail(in, -E2BIG, NOT_A_REAL_PROFILE, "%s nest deeper than the limit of %u", what, limit);
}

uint32_t dfp_reader_stack(struct dfp_reader *in, uint32_t parent, uint32_t frame)
{
    if (in->failed)
        return 0;
    if (parent == DFP_BROKEN || frame == DFP_BROKEN)
        return DFP_BROKEN;
    uint32_t known = in->profile->stacks.len, stack = dfp_profile_stack(in->profile, parent, frame);
    if (stack == known)
        note_depth(in, &in->stack_depths, parent, MAX_STACK_DEPTH, "frames");
    return stack;
}

uint32_t dfp_reader_no_stack(struct dfp_reader *in)
{
    return dfp_reader_stack(in, 0,
                            dfp_reader_named_frame(in, dfp_profile_text(in->profile, DFP_IMPORT_NO_STACK)));
}

uint32_t dfp_reader_scope(struct dfp_reader *in, struct dfp_scope scope)
{
    note_depth(in, &in->scope_depths, scope.parent, MAX_SCOPE_DEPTH, "spans");
    dfp_reader_cover(in, scope.thread, scope.start_ns);
    dfp_reader_cover(in, scope.thread, scope.end_ns);
    return dfp_push(&in->profile->scopes, scope);
}

uint32_t dfp_reader_process(struct dfp_reader *in, uint64_t key, uint64_t pid)
{
    uint32_t *row = dfp_map_slot(&in->processes, key, 0);

    if (!*row)
        *row = dfp_push(&in->profile->processes, (struct dfp_process){.pid = (uint32_t)pid, .rank = -1});
    return *row;
}

uint32_t dfp_reader_thread(struct dfp_reader *in, uint32_t process, uint64_t key, uint64_t tid)
{
    uint32_t *row = dfp_map_slot(&in->threads, process, key);

    if (!*row)
        *row = dfp_push(&in->profile->threads, (struct dfp_thread){.tid = tid, .process = process});
    return *row;
}

uint32_t dfp_reader_series(struct dfp_reader *in, const char *name, const char *unit, uint32_t flags)
{
    struct dfp_profile *p = in->profile;
    uint32_t name_id = dfp_profile_text(p, name);

    for (uint32_t i = 0; i < p->series.len; i++)
        if (p->series.items[i].name == name_id)
            return i;
    if (p->series.len == DFP_IMPORT_MAX_SERIES) {
        dfp_reader_fail(in, -E2BIG, "record fewer events", "it has more than the limit of %d sample types",
                        DFP_IMPORT_MAX_SERIES);
        return 0;
    }
    in->weight_scales[p->series.len] = 1;
    return dfp_profile_add_series(p, name, unit, dfp_unit_ns(unit), flags);
}

static int64_t whole_weight(struct dfp_reader *in, long double amount)
{
    if (fabsl(amount) < 0x1p63L - 1)
        return llrintl(amount);
    dfp_reader_damaged(in, "a weight is %s",
                       isnan(amount) ? "missing or not a number" : "too large for 64 bits");
    return 0;
}

/* Time goes to nanoseconds, and anything else to thousandths. */
static void refine_unit(struct dfp_reader *in, struct dfp_series *series, uint32_t *scale)
{
    const char *unit = dfp_text(in->profile, series->unit);
    uint64_t unit_ns = dfp_unit_ns(unit);

    if (unit_ns == 1)
        return;
    char *finer = unit_ns ? dfp_format(DFP_UNIT_NANOSECONDS) : dfp_format("%s/1000", unit);
    *scale = unit_ns ? (uint32_t)unit_ns : 1000;
    series->unit = dfp_profile_text(in->profile, finer);
    series->period_ns /= *scale;
    dfp_each (sample, &series->samples)
        sample->weight = whole_weight(in, (long double)sample->weight * *scale);
    if (!unit_ns)
        dfp_reader_notice(in, "some weights are fractions, so all are given in thousandths (%s)", finer);
    free(finer);
}

void dfp_reader_sample(struct dfp_reader *in, uint32_t index, struct dfp_sample sample, long double amount)
{
    struct dfp_series *series = &in->profile->series.items[index];
    uint32_t *scale = &in->weight_scales[index];

    if (sample.stack == DFP_BROKEN) {
        in->dropped_samples++;
        return;
    }
    if (*scale == 1 && whole_weight(in, amount) != amount && !in->failed)
        refine_unit(in, series, scale);
    sample.weight = whole_weight(in, amount * *scale);
    if (series->flags & DFP_SERIES_TIMED)
        dfp_reader_cover(in, sample.thread, sample.time_ns);
    dfp_push(&series->samples, sample);
}

/* ---- Time ---- */

uint64_t dfp_reader_time(struct dfp_reader *in, long double ns)
{
    if (fabsl(ns) < DFP_IMPORT_TIME_BIAS - 1)
        return (uint64_t)llrintl(ns) + DFP_IMPORT_TIME_BIAS;
    dfp_reader_damaged(in, "a time is %s", isnan(ns) ? "missing or not a number" : "out of range");
    return DFP_IMPORT_TIME_BIAS;
}

/* A biased time is never 0, so an end of 0 marks a stretch that is still empty. */
static void widen(uint64_t *start_ns, uint64_t *end_ns, uint64_t time_ns)
{
    *start_ns = *end_ns ? DFP_MIN(*start_ns, time_ns) : time_ns;
    *end_ns = DFP_MAX(*end_ns, time_ns);
}

void dfp_reader_cover(struct dfp_reader *in, uint32_t thread, uint64_t time_ns)
{
    struct dfp_profile *p = in->profile;

    in->has_times = true;
    widen(&p->capture.from_ns, &p->capture.to_ns, time_ns);
    if (!thread)
        return;
    struct dfp_thread *row = &p->threads.items[thread];
    widen(&row->start_ns, &row->end_ns, time_ns);
    if (row->process)
        widen(&p->processes.items[row->process].start_ns, &p->processes.items[row->process].end_ns, time_ns);
}

static uint64_t shifted(uint64_t time_ns, uint64_t origin_ns)
{
    return time_ns ? time_ns - origin_ns : 0;
}

static void start_at_zero(struct dfp_reader *in, struct dfp_profile *p)
{
    uint64_t origin_ns = p->capture.from_ns;

    if (in->zero_unix_ns > 0)
        p->capture.start_unix_ns =
            DFP_MAX(dfp_add_saturating(in->zero_unix_ns, (int64_t)(origin_ns - DFP_IMPORT_TIME_BIAS)),
                    DFP_UNMEASURED);
    p->capture.from_ns = shifted(p->capture.from_ns, origin_ns);
    p->capture.to_ns = shifted(p->capture.to_ns, origin_ns);
#define SHIFT_STRETCHES(table)                                                                               \
    dfp_each_row (row, table) {                                                                              \
        row->start_ns = shifted(row->start_ns, origin_ns);                                                   \
        row->end_ns = shifted(row->end_ns, origin_ns);                                                       \
    }
    SHIFT_STRETCHES(&p->processes)
    SHIFT_STRETCHES(&p->threads)
    SHIFT_STRETCHES(&p->scopes)
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            sample->time_ns = shifted(sample->time_ns, origin_ns);
    dfp_each (transition, &p->goroutine_transitions)
        transition->end_ns = shifted(transition->end_ns, origin_ns);
    dfp_each (transition, &p->processor_transitions)
        transition->end_ns = shifted(transition->end_ns, origin_ns);
    dfp_each (metric, &p->go_metrics)
        metric->time_ns = shifted(metric->time_ns, origin_ns);
}

/* With this, no sum of a series' weights overflows. */
static void check_total(struct dfp_reader *in, const struct dfp_series *series)
{
    int64_t total = 0;

    dfp_each (sample, &series->samples)
        total = dfp_add_saturating(total, llabs(sample->weight));
    if (total == INT64_MAX)
        dfp_reader_fail(in, -E2BIG, NOT_A_REAL_PROFILE, "its weights add up to more than 64 bits can hold");
}

static void tell_bad_references(struct dfp_reader *in)
{
    bool any_kept = false;

    dfp_each (series, &in->profile->series)
        any_kept |= series->samples.len > 0;
    if (in->dropped_samples && !any_kept)
        dfp_reader_damaged(
            in, "it is cut short or damaged: every sample refers to something that is not in it, such as %s",
            in->first_bad_reference);
    else if (in->dropped_samples)
        dfp_reader_notice(in,
                          "samples that refer to something that is not in the file were left out: %" PRIu64
                          "; the first bad reference is to %s",
                          in->dropped_samples, in->first_bad_reference);
    else
        dfp_reader_notice(
            in,
            "references to something that is not in the file were skipped, at the cost of no sample: %" PRIu64
            "; the first is to %s",
            in->bad_references, in->first_bad_reference);
}

void dfp_reader_finish(struct dfp_reader *in)
{
    if (in->bad_references)
        tell_bad_references(in);
    if (in->failed)
        return;
    dfp_each (series, &in->profile->series)
        check_total(in, series);
    if (in->has_times)
        start_at_zero(in, in->profile);
}
