/* Samples and their labels. */
#include "profile/series.h"
#include "sql/table.h"

#include <string.h>

static void fill_series(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (series, &p->series)
        DFP_SQL_ROW(out, sql_name(p, series->name), sql_text(p, series->unit), sql_nonzero(series->period_ns),
                    sql_measured(series->total), sql_boolean(series->flags & DFP_SERIES_ESTIMATE),
                    sql_boolean(series == p->series.items + p->default_series));
}

const struct dfp_sql_table dfp_sql_series = {
    "series", "name TEXT, unit TEXT, period_ns BIGINT, total BIGINT, estimate BOOLEAN, selected BOOLEAN",
    NULL, fill_series};

static struct dfp_sql_value sample_time(const struct dfp_series *series, uint64_t time_ns)
{
    return sql_if(series->flags & DFP_SERIES_TIMED, sql_amount(time_ns));
}

static void fill_samples(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    if (!p->series.len)
        return;
    const struct dfp_series *series = &p->series.items[p->default_series];
    dfp_each (sample, &series->samples)
        DFP_SQL_ROW(out, sample_time(series, sample->time_ns), sql_integer(sample->weight),
                    sql_id(out, sample->thread), sql_stack_id(out, sample->stack),
                    sql_id(out, p->frames.items[p->stacks.items[sample->stack].frame].function),
                    sql_id(out, sample->scope), sql_id(out, p->scopes.items[sample->scope].operation),
                    sql_id(out, sample->labels), sql_boolean(sample->flags & DFP_SAMPLE_AMBIGUOUS),
                    sql_boolean(sample->flags & DFP_SAMPLE_INHERITED),
                    sql_boolean(sample->flags & DFP_SAMPLE_TRUNCATED));
}

const struct dfp_sql_table dfp_sql_samples = {
    "samples",
    "time_ns BIGINT, weight BIGINT, thread_id BIGINT, stack_id BIGINT, function_id BIGINT, scope_id BIGINT, "
    "operation_id BIGINT, label_set_id BIGINT, ambiguous BOOLEAN, inherited BOOLEAN, truncated BOOLEAN",
    NULL, fill_samples};

static struct dfp_sql_value go_origin(const struct dfp_profile *p, const struct dfp_sample *sample,
                                      const char *key)
{
    return sql_label(p, p->goroutine_transitions.len ? sample->labels : 0, key);
}

static void add_stack_samples(struct dfp_sql_rows *out, const struct dfp_series *series, const char *name,
                              const char *unit, int64_t scale)
{
    const struct dfp_profile *p = &out->source->profile;
    char *type = dfp_format("%s/%s", name, unit);

    dfp_each (sample, &series->samples) {
        uint64_t length_ns = series->flags & DFP_SERIES_INTERVAL ? (uint64_t)sample->weight : 0;
        int64_t value;
        bool fits = !__builtin_mul_overflow(sample->weight, scale, &value);
        DFP_SQL_ROW(out, sql_string(type), sql_stack_id(out, sample->stack), sql_if(fits, sql_integer(value)),
                    sample_time(series, sample->time_ns + length_ns), sql_id(out, sample->labels),
                    go_origin(p, sample, "goroutine"), go_origin(p, sample, "processor"),
                    go_origin(p, sample, "machine"), sql_id(out, sample->thread), sql_id(out, sample->scope));
    }
    free(type);
}

/* Counted samples go by pprof's names, which are what sqlprof's users ask for. */
static void fill_stack_samples(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (series, &p->series) {
        const char *name = dfp_text(p, series->name), *unit = dfp_text(p, series->unit);
        bool counted = !strcmp(unit, DFP_UNIT_SAMPLES) && (series == dfp_series_of(p, DFP_WEIGHT_CPU) ||
                                                           series == dfp_series_of(p, DFP_WEIGHT_SAMPLES));
        add_stack_samples(out, series, counted ? "samples" : name, counted ? "count" : unit, 1);
        if (counted && series->period_ns && p->capture.sampler != DFP_SAMPLER_IMPORTED)
            add_stack_samples(out, series, "cpu", "nanoseconds", sql_amount(series->period_ns).number);
    }
}

const struct dfp_sql_table dfp_sql_stack_samples = {
    "stack_samples",
    "type TEXT, src_stack_id BIGINT, value BIGINT, end_time_ns BIGINT, label_set_id BIGINT, src_g BIGINT, "
    "src_p BIGINT, src_m BIGINT, thread_id BIGINT, scope_id BIGINT",
    NULL, fill_stack_samples};

static void add_label_set(struct dfp_sql_rows *out, const struct dfp_profile *p, uint32_t set)
{
    for (uint32_t node = set; node; node = p->labels.items[node].parent) {
        const struct dfp_label *label = &p->labels.items[node];
        DFP_SQL_ROW(out, sql_id(out, set), sql_name(p, label->key), sql_text(p, label->text),
                    sql_if(!label->text, sql_integer(label->number)), sql_text(p, label->unit));
    }
}

static void fill_label_sets(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    bool *added = dfp_alloc(p->labels.len, sizeof *added);

    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples) {
            if (!added[sample->labels])
                add_label_set(out, p, sample->labels);
            added[sample->labels] = true;
        }
    free(added);
}

const struct dfp_sql_table dfp_sql_label_sets = {
    "label_sets", "label_set_id BIGINT, key TEXT, str_val TEXT, num_val BIGINT, unit TEXT", NULL,
    fill_label_sets};
