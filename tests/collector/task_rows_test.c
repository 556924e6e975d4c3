#include "collector/write/task_rows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { PIECES = 200, BORN = 20, KEPT = 4, LAST_ID = PIECES * BORN };

/* Each process has one thread, with the same id. */
static uint32_t parent_of[LAST_ID + 1];

static void command_of(uint32_t id, char command[32])
{
    snprintf(command, 32, "job %u", id / 2);
}

static void add_task(struct dfp_task_rows *rows, uint32_t id, uint32_t parent)
{
    struct dfp_process_job *job = calloc(1, sizeof *job + 32);

    parent_of[id] = parent;
    *job = (struct dfp_process_job){id, {.pid = id, .parent = parent}};
    command_of(id, job->command);
    dfp_set_thread_row(rows, &(struct dfp_thread_job){id, {.tid = id, .process = id}}, 0);
    dfp_set_process_row(rows, job, 0);
    free(job);
}

static void assert_whole(const struct dfp_task_rows *rows, uint32_t id)
{
    const struct dfp_profile *p = rows->tables;
    const struct dfp_thread *thread = &p->threads.items[dfp_row_number(&rows->threads, id)];
    uint32_t row = thread->process;
    char command[32];

    assert_int_equal(thread->tid, id);
    for (; id; id = parent_of[id], row = p->processes.items[row].parent) {
        command_of(id, command);
        assert_int_equal(p->processes.items[row].pid, id);
        assert_string_equal(dfp_text(p, p->processes.items[row].command), command);
    }
    assert_int_equal(row, 0);
}

static void kept_threads_keep_their_lineage_and_the_rest_take_no_memory(void **state)
{
    struct dfp_kept_threads_job *kept = calloc(1, sizeof *kept + KEPT * sizeof *kept->ids);
    struct dfp_profile tables;
    struct dfp_task_rows rows = {.tables = &tables};
    unsigned seed = 1;

    (void)state;
    dfp_profile_init(&tables);
    kept->count = KEPT;
    for (uint32_t first = 1; first < LAST_ID; first += BORN) {
        for (uint32_t id = first; id < first + BORN; id++)
            add_task(&rows, id, rand_r(&seed) % 2 ? 0 : kept->ids[rand_r(&seed) % KEPT]);
        kept->ids[rand_r(&seed) % KEPT] = first + rand_r(&seed) % BORN;
        dfp_keep_task_rows(&rows, kept);
        for (int i = 0; i < KEPT; i++)
            assert_whole(&rows, kept->ids[i]);
        assert_in_range(tables.threads.len, 2, KEPT + 1);
        assert_in_range(tables.processes.len, 2, 10 * KEPT);
        assert_in_range(tables.strings.entries.len + rows.commands.entries.len, 2, 20 * KEPT + BORN);
    }
    dfp_task_rows_deinit(&rows);
    dfp_profile_deinit(&tables);
    free(kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kept_threads_keep_their_lineage_and_the_rest_take_no_memory)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
