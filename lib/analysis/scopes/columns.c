#include "analysis/scopes/columns.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

enum { COUNTERS_NAMED = 12 };

static const struct dfp_column fixed[] = {
    {"duration", "Time", NULL, "total_ns", DFP_COLUMN_TIME},
    {"share", "%", NULL, "share", DFP_COLUMN_SHARE},
    {"own", "Own", NULL, "own_ns", DFP_COLUMN_TIME},
    {"active", "Active", NULL, "active_ns", DFP_COLUMN_TIME},
    {"start", "Start", NULL, "start_ns", DFP_COLUMN_TIME},
    {"calls", "Calls", NULL, "calls", DFP_COLUMN_COUNT},
    {"min", "Min", NULL, "min_ns", DFP_COLUMN_TIME},
    {"p50", "p50", NULL, "p50_ns", DFP_COLUMN_TIME},
    {"p95", "p95", NULL, "p95_ns", DFP_COLUMN_TIME},
    {"p99", "p99", NULL, "p99_ns", DFP_COLUMN_TIME},
    {"max", "Max", NULL, "max_ns", DFP_COLUMN_TIME},
    {"inclusive-cpu", "Total", NULL, "inclusive", DFP_COLUMN_WEIGHT},
    {"cpu-share", "%", NULL, "inclusive_share", DFP_COLUMN_SHARE},
    {"self-cpu", "Self", NULL, "self", DFP_COLUMN_WEIGHT},
    {"running", "Running", "waits", "running_ns", DFP_COLUMN_TIME},
    {"runnable", "Runnable", "waits", "runnable_ns", DFP_COLUMN_TIME},
    {"blocked", "Blocked", "waits", "blocked_ns", DFP_COLUMN_TIME},
    {"unsampled", "Unsampled", "waits", "unsampled_ns", DFP_COLUMN_TIME},
    {"ipc", "IPC", NULL, "ipc", DFP_COLUMN_RATIO},
    {"library", "Library", NULL, "module", DFP_COLUMN_TEXT},
    {"name", "Name", NULL, "name", DFP_COLUMN_TEXT},
};

typedef DFP_ARRAY(struct dfp_column) column_list;

static void add_counter(column_list *columns, const char *name, const char *group)
{
    dfp_push(columns, (struct dfp_column){name, name, group, name, DFP_COLUMN_COUNT});
}

static column_list list_columns(const struct dfp_profile *p)
{
    column_list columns = {0};
    struct dfp_map seen = {0};

    for (size_t i = 0; i < DFP_COUNT(fixed); i++)
        dfp_push(&columns, fixed[i]);
    dfp_each (series, &p->series)
        if (series->flags & DFP_SERIES_COUNTER)
            add_counter(&columns, dfp_text(p, series->name), "events");
    dfp_each (counter, &p->counters)
        if (!(*dfp_map_slot(&seen, counter->name, 0))++)
            add_counter(&columns, dfp_text(p, counter->name), "counters");
    dfp_map_free(&seen);
    return columns;
}

static int fail_unknown(const column_list *columns, const char *name, struct dfp_error *err)
{
    struct dfp_buffer names = {0};

    for (uint32_t i = 0; i < DFP_MIN(columns->len, DFP_COUNT(fixed) + COUNTERS_NAMED); i++)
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
    column_list columns = list_columns(p);
    uint32_t i = prefix ? DFP_COUNT(fixed) : 0;

    while (i < columns.len && strcmp(columns.items[i].name, name + prefix) != 0)
        i++;
    if (i < columns.len)
        *column = columns.items[i];
    int rc = i < columns.len ? 0 : fail_unknown(&columns, name, err);
    dfp_array_free(&columns);
    return rc;
}

json_t *dfp_column_value(const struct dfp_column *column, const json_t *row)
{
    json_t *value = json_object_get(column->group ? json_object_get(row, column->group) : row, column->key);
    return json_is_null(value) ? NULL : value;
}
