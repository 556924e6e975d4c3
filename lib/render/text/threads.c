/* Threads, in a table each for their weights, their waits and their counters. */
#include "render/text/calls.h"
#include "render/text/heap.h"
#include "render/text/lines.h"
#include "render/text/waits.h"

#include <inttypes.h>
#include <string.h>

enum { COMMAND_BYTES = 40 };

/* Ids have no thousands separators, so that they can be pasted. */
static void id_cell(struct dfp_table *table, bool known, int64_t id)
{
    if (known)
        dfp_cell(table, "%" PRId64, id);
    else
        dfp_cell_text(table, NULL);
}

static void process_cell(struct dfp_table *table, const char *label)
{
    int len = label ? (int)strnlen(label, COMMAND_BYTES) : 0;

    while (len && (label[len] & 0xc0) == 0x80) /* within a character */
        len--;
    if (label && label[len])
        dfp_cell(table, "%.*s…", len, label);
    else
        dfp_cell_text(table, label);
}

static struct dfp_table begin_table(void)
{
    struct dfp_table table = {0};

    dfp_table_column(&table, "Rank", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "TID", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Thread", DFP_SHRINK);
    return table;
}

static void begin_row(struct dfp_table *table, const struct dfp_profile *p, const struct dfp_thread_row *row)
{
    const struct dfp_thread *thread = &p->threads.items[row->thread];
    int32_t rank = p->processes.items[thread->process].rank;

    id_cell(table, rank >= 0, rank);
    id_cell(table, thread->tid, (int64_t)thread->tid);
    dfp_cell_text(table, dfp_text_or_null(p, thread->name));
}

static void print_weights(FILE *out, const struct dfp_header *header, const struct dfp_threads *threads)
{
    const struct dfp_profile *p = header->profile;
    struct dfp_table table = begin_table();
    struct dfp_buffer text = {0};

    dfp_table_column(&table, "PID", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Process", DFP_SHRINK | DFP_OPTIONAL);
    dfp_table_column(&table, "Lifetime", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, dfp_weight_heading(header, "Total"), DFP_RIGHT | DFP_OPTIONAL);
    dfp_column_of_margins(&table);
    dfp_table_column(&table, "%", DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Heaviest functions", DFP_SHRINK | DFP_SHARE_LIST | DFP_OPTIONAL);
    dfp_each (row, &threads->rows) {
        const struct dfp_process *process = &p->processes.items[p->threads.items[row->thread].process];
        begin_row(&table, p, row);
        id_cell(&table, process->pid, process->pid);
        process_cell(&table, dfp_process_label(p, p->threads.items[row->thread].process));
        dfp_cell_time(&table, row->lifetime_ns);
        dfp_cells_of_weight(&table, header, row->weight, dfp_heap_use_margin(p, row->heap), row->share);
        dfp_append_leaves(&text, p, &row->hottest);
        dfp_cell_take(&table, &text);
    }
    dfp_table_print(&table, out);
}

/* A smaller share of a thread's blocked time is not worth a column. */
static const double LEAST_CATEGORY = 0.01;

static void print_waits(FILE *out, const struct dfp_profile *p, const struct dfp_threads *threads)
{
    struct dfp_table table = begin_table();
    struct dfp_buffer text = {0};

    dfp_print_heading(out, "Running and waiting", "the columns after Blocked are parts of it");
    dfp_table_column(&table, "Running", DFP_RIGHT);
    dfp_table_column(&table, "Runnable", DFP_RIGHT);
    dfp_table_column(&table, "Blocked", DFP_RIGHT);
    for (int i = 0; i < DFP_CATEGORIES; i++)
        dfp_table_column(&table, dfp_category_label(dfp_category_order[i]), DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table, "Longest wait", DFP_SHRINK | DFP_OPTIONAL);
    dfp_each (row, &threads->rows) {
        begin_row(&table, p, row);
        dfp_cell_time(&table, row->split->running_ns);
        dfp_cell_time(&table, row->split->runnable_ns);
        dfp_cell_time(&table, row->split->blocked_ns);
        for (int i = 0; i < DFP_CATEGORIES; i++) {
            int64_t ns = row->split->blocked_by[dfp_category_order[i]];
            dfp_cell_time(&table,
                          dfp_measured_if(dfp_share(ns, row->split->blocked_ns) >= LEAST_CATEGORY, ns));
        }
        dfp_append_wait_place(&text, p, row->waits.len ? row->waits.items : NULL);
        dfp_cell_take(&table, &text);
    }
    dfp_table_print(&table, out);
    dfp_print_waits_note(out, p);
}

static void print_events(FILE *out, const struct dfp_profile *p, const struct dfp_threads *threads)
{
    struct dfp_table table = begin_table();

    dfp_print_heading(out, "Counters", NULL);
    dfp_columns_of_events(&table, p);
    dfp_each (row, &threads->rows) {
        begin_row(&table, p, row);
        dfp_cells_of_events(&table, &row->events);
    }
    dfp_table_print(&table, out);
}

static void print_heap(FILE *out, const struct dfp_profile *p, const struct dfp_threads *threads)
{
    struct dfp_table table = begin_table();

    dfp_print_heading(out, "Heap", "by the thread that allocated it");
    dfp_columns_of_heap(&table);
    dfp_each (row, &threads->rows) {
        begin_row(&table, p, row);
        dfp_cells_of_heap(&table, row->heap);
    }
    dfp_table_print(&table, out);
}

void dfp_print_threads(FILE *out, const struct dfp_header *header, const struct dfp_threads *threads)
{
    dfp_print_title(out, header, "Threads");
    if (!threads->rows.len) {
        fputs("This profile names no threads.\n", out);
        return;
    }
    print_weights(out, header, threads);
    if (threads->rows.items[0].split)
        print_waits(out, header->profile, threads);
    if (header->heap)
        print_heap(out, header->profile, threads);
    if (dfp_has_events(header->profile))
        print_events(out, header->profile, threads);
    dfp_print_shown(out, threads->rows.len, threads->row_count,
                    threads->row_count == threads->count ? "thread" : "row");
    if (threads->row_count != threads->count)
        fprintf(out, "They are of %s: one that calls exec has a row for each program that it ran.\n",
                dfp_counted(threads->count, "thread").text);
}
