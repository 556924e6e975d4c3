/* Processes and threads. */
#include "analysis/calls/inventory.h"
#include "answer.h"
#include "draw.h"

static int ask(json_t *answer, const struct dfp_profile *profile, const void *limit, struct dfp_error *err)
{
    struct dfp_rollup rollup;

    (void)err;
    dfp_rollup_init(&rollup, profile);
    dfp_set_threads(answer, &rollup, *(const uint64_t *)limit);
    dfp_rollup_deinit(&rollup);
    return 0;
}

/* Ids have no thousands separators, so that they can be pasted. */
static void id_cell(struct cli_table *table, const json_t *thread, const char *key)
{
    if (dfp_has(thread, key))
        cli_table_cell(table, "%ld", dfp_get_integer(thread, key));
    else
        cli_table_cell(table, "-");
}

static struct cli_table begin_table(void)
{
    struct cli_table table = {0};

    cli_table_column(&table, "Rank", CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "TID", CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "Thread", CLI_SHRINK);
    return table;
}

static void begin_row(struct cli_table *table, const json_t *thread)
{
    id_cell(table, thread, "rank");
    id_cell(table, thread, "tid");
    cli_cell_member(table, thread, "name", DFP_COLUMN_TEXT);
}

static void draw_weights(const json_t *answer, json_t *threads)
{
    struct cli_table table = begin_table();
    struct dfp_buffer text = {0};

    cli_table_column(&table, "PID", CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "Process", CLI_SHRINK | CLI_OPTIONAL);
    cli_table_column(&table, "Lifetime", CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, cli_weight_heading(answer, "Total"), CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "%", CLI_RIGHT | CLI_OPTIONAL);
    cli_table_column(&table, "Heaviest functions", CLI_SHRINK | CLI_SHARES | CLI_OPTIONAL);
    dfp_json_each (thread, threads) {
        begin_row(&table, thread);
        id_cell(&table, thread, "pid");
        cli_cell_member(&table, thread, "process", DFP_COLUMN_TEXT);
        cli_cell_member(&table, thread, "lifetime_ns", DFP_COLUMN_TIME);
        cli_cell_value(&table, answer, json_object_get(thread, "weight"), DFP_COLUMN_WEIGHT, "-");
        cli_cell_member(&table, thread, "share", DFP_COLUMN_SHARE);
        cli_append_hottest(&text, json_object_get(thread, "functions"));
        cli_cell_take(&table, &text);
    }
    cli_table_print(&table, stdout);
}

static void draw_waits(const json_t *answer, json_t *threads)
{
    struct cli_table table = begin_table();
    struct dfp_buffer text = {0};

    cli_draw_heading("Running and waiting", NULL);
    cli_table_column(&table, "Running", CLI_RIGHT);
    cli_table_column(&table, "Runnable", CLI_RIGHT);
    cli_table_column(&table, "Blocked", CLI_RIGHT);
    cli_table_column(&table, "Longest wait", CLI_SHRINK | CLI_OPTIONAL);
    dfp_json_each (thread, threads) {
        const json_t *waits = json_object_get(thread, "waits");
        begin_row(&table, thread);
        cli_cell_member(&table, waits, "running_ns", DFP_COLUMN_TIME);
        cli_cell_member(&table, waits, "runnable_ns", DFP_COLUMN_TIME);
        cli_cell_member(&table, waits, "blocked_ns", DFP_COLUMN_TIME);
        cli_append_wait_place(&text, json_array_get(json_object_get(thread, "blocking"), 0));
        cli_cell_take(&table, &text);
    }
    cli_table_print(&table, stdout);
    cli_draw_waits_note(answer);
}

static void draw_events(const json_t *answer, json_t *threads)
{
    struct cli_table table = begin_table();

    cli_draw_heading("Counters", NULL);
    cli_columns_of_events(&table, answer);
    dfp_json_each (thread, threads) {
        begin_row(&table, thread);
        cli_cells_of_events(&table, answer, thread);
    }
    cli_table_print(&table, stdout);
}

static void draw(const json_t *answer, const void *limit)
{
    json_t *threads = json_object_get(answer, "threads");

    (void)limit;
    cli_draw_title(answer, "Threads");
    if (!json_array_size(threads)) {
        puts("This profile names no threads.");
        return;
    }
    draw_weights(answer, threads);
    if (dfp_has(json_array_get(threads, 0), "waits"))
        draw_waits(answer, threads);
    if (cli_has_events(answer))
        draw_events(answer, threads);
    cli_draw_count((int64_t)json_array_size(threads), dfp_get_integer(answer, "thread_count"), "thread");
}

int cli_threads(int argc, char **argv)
{
    uint64_t limit = 40;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most threads to show (40); 0 shows all"}, {0}};

    return cli_answer(
        &(struct cli_question){.usage = "threads FILE... [options]",
                               .about = "Lists the threads of every process, the heaviest first, "
                                        "with their waits and counters\nwhere those were recorded.\n",
                               .options = options,
                               .ask = ask,
                               .draw = draw,
                               .settings = &limit},
        argc, argv);
}
