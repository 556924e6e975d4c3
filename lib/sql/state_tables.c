/* What threads, goroutines and processors were doing, and when that changed. */
#include "profile/series.h"
#include "sql/table.h"

static const enum dfp_weight_id wait_states[] = {DFP_WEIGHT_BLOCKED, DFP_WEIGHT_RUNNABLE};

static void fill_waits(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (size_t i = 0; i < DFP_COUNT(wait_states); i++) {
        const struct dfp_series *series = dfp_series_of(p, wait_states[i]);
        if (!series)
            continue;
        dfp_each (wait, &series->samples)
            DFP_SQL_ROW(out, sql_id(out, wait->thread), sql_string(dfp_weights[wait_states[i]].name),
                        sql_label(p, wait->labels, "kind"), sql_label(p, wait->labels, "syscall"),
                        sql_if(series->flags & DFP_SERIES_TIMED, sql_amount(wait->time_ns)),
                        sql_integer(wait->weight), sql_stack_id(out, wait->stack), sql_id(out, wait->scope),
                        sql_id(out, p->scopes.items[wait->scope].operation), sql_id(out, wait->labels),
                        sql_if(wait_states[i] == DFP_WEIGHT_BLOCKED,
                               sql_string(dfp_category_names[dfp_category_of(wait)])),
                        sql_label(p, wait->labels, DFP_LABEL_LOCK),
                        sql_label(p, wait->labels, DFP_LABEL_FILE),
                        sql_label(p, wait->labels, DFP_LABEL_SOCKET));
    }
}

const struct dfp_sql_table dfp_sql_waits = {
    "waits",
    "thread_id BIGINT, state TEXT, kind TEXT, syscall TEXT, start_ns BIGINT, duration_ns BIGINT, "
    "stack_id BIGINT, scope_id BIGINT, operation_id BIGINT, label_set_id BIGINT, category TEXT, lock TEXT, "
    "file TEXT, socket TEXT",
    NULL, fill_waits};

/* As "query/parse"; it lasts until the buffer is next used. */
static struct dfp_sql_value sql_path(const struct dfp_profile *p, uint32_t path, dfp_u32_array *names,
                                     struct dfp_buffer *text)
{
    text->len = 0;
    dfp_path_names(p, path, names);
    dfp_each (name, names)
        dfp_buffer_printf(text, "%s%s", name > names->items ? "/" : "", dfp_text(p, *name));
    return sql_string(path ? dfp_buffer_text(text) : NULL);
}

static void fill_lock_waits(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_u32_array names = {0};
    struct dfp_buffer path = {0};

    dfp_each (wait, &p->lock_waits) {
        const struct dfp_holder *holder = &p->holders.items[wait->holder];
        bool has_scope =
            wait->holder_scope != wait->scope || p->scopes.items[wait->scope].path == holder->path;
        DFP_SQL_ROW(out, sql_text(p, wait->lock), sql_amount(wait->time_ns), sql_integer(wait->duration_ns),
                    sql_id(out, wait->thread), sql_id(out, wait->scope), sql_stack_id(out, wait->stack),
                    sql_id(out, holder->thread), sql_path(p, holder->path, &names, &path),
                    sql_if(has_scope, sql_id(out, wait->holder_scope)), sql_stack_id(out, holder->stack),
                    sql_if(holder->thread, sql_string(dfp_holder_state_names[holder->state])),
                    sql_text(p, holder->lock), sql_boolean(wait->flags & DFP_LOCK_CYCLE));
    }
    dfp_array_free(&names);
    dfp_buffer_free(&path);
}

const struct dfp_sql_table dfp_sql_lock_waits = {
    "lock_waits",
    "lock TEXT, start_ns BIGINT, duration_ns BIGINT, thread_id BIGINT, scope_id BIGINT, stack_id BIGINT, "
    "holder_thread_id BIGINT, holder_path TEXT, holder_scope_id BIGINT, holder_stack_id BIGINT, "
    "holder_state TEXT, holder_waits_for TEXT, cycle BOOLEAN",
    NULL, fill_lock_waits};

/* ---- Thread transitions: the waits in order, with running time between them ---- */

struct state_span {
    const char *state;
    const struct dfp_sample *wait; /* NULL for other states */
    uint64_t start_ns;
};

typedef DFP_ARRAY(struct state_span) state_span_array;

static int by_thread_and_start(const void *a, const void *b)
{
    const struct state_span *x = a, *y = b;
    return x->wait->thread != y->wait->thread ? DFP_ORDER(x->wait->thread, y->wait->thread)
           : x->start_ns != y->start_ns       ? DFP_ORDER(x->start_ns, y->start_ns)
                                              : DFP_ORDER(x->wait->weight, y->wait->weight);
}

/* False when the capture did not follow waits. */
static bool list_waits(const struct dfp_profile *p, state_span_array *waits)
{
    bool followed = false;

    for (size_t i = 0; i < DFP_COUNT(wait_states); i++) {
        const struct dfp_series *series = dfp_series_of(p, wait_states[i]);
        if (!series || !(series->flags & DFP_SERIES_TIMED))
            continue;
        followed = true;
        dfp_each (wait, &series->samples)
            if (wait->thread)
                dfp_push(waits, (struct state_span){dfp_weights[wait_states[i]].name, wait, wait->time_ns});
    }
    dfp_sort(waits, by_thread_and_start);
    return followed;
}

/* Writes the row that ends *current, and makes `next` current. */
static void change_state(struct dfp_sql_rows *out, uint32_t thread, struct state_span *current,
                         struct state_span next)
{
    static const struct dfp_sample no_wait;
    const struct dfp_sample *wait = current->wait ? current->wait : &no_wait;

    next.start_ns = DFP_MAX(next.start_ns, current->start_ns);
    DFP_SQL_ROW(out, sql_id(out, thread), sql_string(current->state), sql_string(next.state),
                sql_label(&out->source->profile, wait->labels, "kind"),
                sql_amount(next.start_ns - current->start_ns), sql_amount(next.start_ns),
                sql_stack_id(out, wait->stack), sql_id(out, wait->scope));
    *current = next;
}

static uint64_t measured_end_ns(const struct state_span *span)
{
    return span->wait ? span->wait->time_ns + (uint64_t)span->wait->weight : span->start_ns;
}

static void run_until(struct dfp_sql_rows *out, uint32_t thread, struct state_span *current, uint64_t time_ns)
{
    const char *state = out->source->waits_removed ? "undetermined" : "running";

    if (measured_end_ns(current) < time_ns)
        change_state(out, thread, current, (struct state_span){state, NULL, measured_end_ns(current)});
}

static void fill_thread_transitions(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    state_span_array waits = {0};
    bool followed = list_waits(p, &waits);

    for (uint32_t i = 1, next = 0; followed && i < p->threads.len; i++) {
        const struct dfp_thread *thread = &p->threads.items[i];
        struct state_span current = {thread->start_ns > p->capture.from_ns ? "notexist" : "undetermined",
                                     NULL, DFP_MAX(thread->start_ns, p->capture.from_ns)};
        for (; next < waits.len && waits.items[next].wait->thread == i; next++) {
            if (!current.wait)
                current.start_ns = DFP_MIN(current.start_ns, waits.items[next].start_ns);
            run_until(out, i, &current, waits.items[next].start_ns);
            change_state(out, i, &current, waits.items[next]);
        }
        uint64_t end_ns = DFP_MAX(DFP_MIN(thread->end_ns, p->capture.to_ns), measured_end_ns(&current));
        run_until(out, i, &current, end_ns);
        change_state(
            out, i, &current,
            (struct state_span){end_ns < p->capture.to_ns ? "notexist" : "undetermined", NULL, end_ns});
    }
    dfp_array_free(&waits);
}

const struct dfp_sql_table dfp_sql_thread_transitions = {
    "thread_transitions",
    "thread_id BIGINT, from_state TEXT, to_state TEXT, reason TEXT, duration_ns BIGINT, end_time_ns BIGINT, "
    "stack_id BIGINT, scope_id BIGINT",
    NULL, fill_thread_transitions};

/* ---- Go runtime traces ---- */

static void fill_g_transitions(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (row, &p->goroutine_transitions)
        DFP_SQL_ROW(out, sql_measured(row->id), sql_text(p, row->from), sql_text(p, row->to),
                    sql_text(p, row->reason), sql_amount(row->duration_ns), sql_amount(row->end_ns),
                    sql_stack_id(out, row->stack),
                    sql_if(row->origin.stack != row->stack, sql_stack_id(out, row->origin.stack)),
                    sql_measured(row->origin.goroutine), sql_measured(row->origin.machine),
                    sql_measured(row->origin.processor));
}

const struct dfp_sql_table dfp_sql_g_transitions = {
    "g_transitions",
    "g BIGINT, from_state TEXT, to_state TEXT, reason TEXT, duration_ns BIGINT, end_time_ns BIGINT, "
    "stack_id BIGINT, src_stack_id BIGINT, src_g BIGINT, src_m BIGINT, src_p BIGINT",
    NULL, fill_g_transitions};

static void fill_p_transitions(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (row, &p->processor_transitions)
        DFP_SQL_ROW(out, sql_measured(row->id), sql_text(p, row->from), sql_text(p, row->to),
                    sql_amount(row->duration_ns), sql_amount(row->end_ns),
                    sql_measured(row->origin.processor), sql_measured(row->origin.goroutine),
                    sql_measured(row->origin.machine));
}

const struct dfp_sql_table dfp_sql_p_transitions = {
    "p_transitions",
    "p BIGINT, from_state TEXT, to_state TEXT, duration_ns BIGINT, end_time_ns BIGINT, src_p BIGINT, "
    "src_g BIGINT, src_m BIGINT",
    NULL, fill_p_transitions};

static void fill_metrics(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (metric, &p->go_metrics)
        DFP_SQL_ROW(out, sql_amount(metric->time_ns), sql_name(p, metric->name), sql_unsigned(metric->value),
                    sql_stack_id(out, metric->origin.stack), sql_measured(metric->origin.goroutine),
                    sql_measured(metric->origin.processor), sql_measured(metric->origin.machine));
}

const struct dfp_sql_table dfp_sql_metrics = {"metrics",
                                              "end_time_ns BIGINT, name TEXT, value UBIGINT, src_stack_id "
                                              "BIGINT, src_g BIGINT, src_p BIGINT, src_m BIGINT",
                                              NULL, fill_metrics};
