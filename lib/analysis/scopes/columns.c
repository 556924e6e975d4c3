#include "analysis/scopes/columns.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

enum { COUNTERS_NAMED = 12 };

#define FIGURE(member) DFP_FROM_FIGURES, offsetof(struct dfp_row_figures, member)
#define SPLIT(member) DFP_FROM_WAITS, offsetof(struct dfp_time_split, member)
#define HEAP(member) DFP_FROM_HEAP, offsetof(struct dfp_heap_use, member.bytes)

static const struct dfp_column fixed[] = {
    {"duration", "Time", FIGURE(total_ns), DFP_COLUMN_TIME, DFP_ORDER_BY_SIZE},
    {"share", "%", FIGURE(share), DFP_COLUMN_SHARE, DFP_ORDER_DESCENDING},
    {"own", "Own", FIGURE(own_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"active", "Active", FIGURE(active_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"start", "Start", FIGURE(start_ns), DFP_COLUMN_TIME, DFP_ORDER_ASCENDING},
    {"calls", "Calls", FIGURE(calls), DFP_COLUMN_COUNT, DFP_ORDER_DESCENDING},
    {"min", "Min", FIGURE(min_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"p50", "p50", FIGURE(p50_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"p95", "p95", FIGURE(p95_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"p99", "p99", FIGURE(p99_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"max", "Max", FIGURE(max_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"inclusive-cpu", "Total", FIGURE(inclusive), DFP_COLUMN_WEIGHT, DFP_ORDER_BY_SIZE},
    {"cpu-share", "%", FIGURE(inclusive_share), DFP_COLUMN_SHARE, DFP_ORDER_DESCENDING},
    {"self-cpu", "Self", FIGURE(self), DFP_COLUMN_WEIGHT, DFP_ORDER_DESCENDING},
    {"running", "Running", SPLIT(running_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"runnable", "Runnable", SPLIT(runnable_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"blocked", "Blocked", SPLIT(blocked_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"unsampled", "Unsampled", SPLIT(unsampled_ns), DFP_COLUMN_TIME, DFP_ORDER_DESCENDING},
    {"allocated", "Allocated", HEAP(allocated), DFP_COLUMN_BYTES, DFP_ORDER_DESCENDING},
    {"live", "Live", HEAP(live), DFP_COLUMN_BYTES, DFP_ORDER_DESCENDING},
    {"peak", "At the peak", HEAP(peak), DFP_COLUMN_BYTES, DFP_ORDER_DESCENDING},
    {"ipc", "IPC", FIGURE(events.ipc), DFP_COLUMN_RATIO, DFP_ORDER_DESCENDING},
    {"library", "Library", FIGURE(module), DFP_COLUMN_TEXT, DFP_ORDER_ASCENDING},
    {"name", "Name", FIGURE(name), DFP_COLUMN_TEXT, DFP_ORDER_ASCENDING},
};

static void add_counter(dfp_columns *columns, const char *name, enum dfp_column_source source)
{
    dfp_push(columns, (struct dfp_column){name, name, source, 0, DFP_COLUMN_COUNT, DFP_ORDER_DESCENDING});
}

static dfp_columns list_columns(const struct dfp_profile *p)
{
    dfp_columns columns = {0};
    struct dfp_map seen = {0};

    for (size_t i = 0; i < DFP_COUNT(fixed); i++)
        dfp_push(&columns, fixed[i]);
    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_COUNTER)
            add_counter(&columns, dfp_text(p, series->name), DFP_FROM_EVENTS);
    dfp_each (counter, &p->counters)
        if (!(*dfp_map_slot(&seen, counter->name, 0))++)
            add_counter(&columns, dfp_text(p, counter->name), DFP_FROM_COUNTERS);
    dfp_map_free(&seen);
    return columns;
}

static int fail_unknown(const dfp_columns *columns, const char *name, bool has_heap, struct dfp_error *err)
{
    struct dfp_buffer names = {0};

    for (uint32_t i = 0; i < DFP_MIN(columns->len, DFP_COUNT(fixed) + COUNTERS_NAMED); i++)
        if (columns->items[i].source != DFP_FROM_HEAP || has_heap)
            dfp_buffer_printf(&names, "%s%s", i ? ", " : "", columns->items[i].name);
    dfp_fail(err, -EINVAL, NULL, "no column is called '%.60s'; choose from %s", name,
             dfp_buffer_text(&names));
    dfp_buffer_free(&names);
    return -EINVAL;
}

int dfp_find_column(const struct dfp_profile *p, const char *name, struct dfp_column *column,
                    struct dfp_error *err)
{
    /* The prefix reaches a counter that has a fixed column's name. */
    size_t prefix = strncmp(name, "counter:", strlen("counter:")) ? 0 : strlen("counter:");
    dfp_columns columns = list_columns(p);
    uint32_t i = prefix ? DFP_COUNT(fixed) : 0;

    while (i < columns.len && (strcmp(columns.items[i].name, name + prefix) != 0 ||
                               (columns.items[i].source == DFP_FROM_HEAP && !dfp_has_heap(p))))
        i++;
    if (i < columns.len)
        *column = columns.items[i];
    int rc = i < columns.len ? 0 : fail_unknown(&columns, name, dfp_has_heap(p), err);
    dfp_array_free(&columns);
    return rc;
}

static struct dfp_value amount_value(int64_t amount)
{
    return (struct dfp_value){.known = amount != DFP_NO_AMOUNT, .integer = amount, .number = (double)amount};
}

/* A column's unit says which type its member has. */
static struct dfp_value member_value(const struct dfp_column *column, const void *object)
{
    const void *member = (const char *)object + column->offset;

    if (column->unit == DFP_COLUMN_TEXT)
        return (struct dfp_value){.known = *(const char *const *)member,
                                  .text = *(const char *const *)member};
    if (column->unit == DFP_COLUMN_SHARE || column->unit == DFP_COLUMN_RATIO)
        return (struct dfp_value){.known = !isnan(*(const double *)member),
                                  .number = *(const double *)member};
    int64_t figure = *(const int64_t *)member;
    return amount_value(dfp_amount_if(figure >= 0 || column->unit == DFP_COLUMN_WEIGHT, figure));
}

struct dfp_value dfp_column_value(const struct dfp_column *column, const struct dfp_row_figures *row)
{
    switch (column->source) {
    case DFP_FROM_EVENTS:
        return amount_value(dfp_amount_named(&row->events.counts, column->name));
    case DFP_FROM_COUNTERS:
        return amount_value(dfp_amount_named(&row->counters, column->name));
    case DFP_FROM_WAITS:
        return row->waits ? member_value(column, row->waits) : (struct dfp_value){0};
    case DFP_FROM_HEAP:
        return row->heap ? member_value(column, row->heap) : (struct dfp_value){0};
    default:
        return member_value(column, row);
    }
}

/* An estimate starts with its bytes. */
int64_t dfp_column_margin(const struct dfp_column *column, const struct dfp_row_figures *row)
{
    if (column->source != DFP_FROM_HEAP)
        return row->inclusive_margin;
    return row->heap ? dfp_margin_of(*(const struct dfp_estimate *)((const char *)row->heap + column->offset))
                     : DFP_UNMEASURED;
}
