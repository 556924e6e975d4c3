#include "collector/write/task_rows.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

void dfp_task_rows_deinit(struct dfp_task_rows *rows)
{
    dfp_array_free(&rows->processes.kept);
    dfp_array_free(&rows->threads.kept);
    dfp_interner_free(&rows->commands);
    dfp_array_free(&rows->command_texts);
}

static int by_id(const void *a, const void *b)
{
    return DFP_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

uint32_t dfp_row_number(const struct dfp_row_numbers *numbers, uint32_t id)
{
    if (id > numbers->last_old)
        return numbers->kept.len + (id - numbers->last_old);
    const uint32_t *found =
        numbers->kept.len ? bsearch(&id, numbers->kept.items, numbers->kept.len, sizeof id, by_id) : NULL;
    return found ? (uint32_t)(found - numbers->kept.items) + 1 : 0;
}

/* ---- Setting ---- */

/* The tables never forget a text, so they only borrow a command's bytes. */
static uint32_t command_text(struct dfp_task_rows *rows, const char *command)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, command, strlen(command));
    uint32_t id = dfp_intern(&rows->commands, valid.data, valid.len);
    dfp_buffer_free(&valid);
    if (!id)
        return 0;
    if (id > rows->command_texts.len)
        dfp_push(&rows->command_texts, 0);
    uint32_t *text = &rows->command_texts.items[id - 1];
    return *text = dfp_intern_borrowed(&rows->tables->strings, *text, dfp_interned(&rows->commands, id));
}

void dfp_set_process_row(struct dfp_task_rows *rows, const struct dfp_process_job *job, uint32_t name)
{
    struct dfp_profile *p = rows->tables;
    uint32_t number = dfp_row_number(&rows->processes, job->id);

    if (number >= p->processes.len)
        dfp_resize(&p->processes, number + 1);
    struct dfp_process *row = &p->processes.items[number];
    uint32_t command = *job->command ? command_text(rows, job->command) : row->command;
    *row = job->row;
    row->parent = dfp_row_number(&rows->processes, row->parent);
    row->name = name;
    row->command =
        command || !(row->flags & DFP_PROCESS_FORKED) ? command : p->processes.items[row->parent].command;
}

uint32_t dfp_set_thread_row(struct dfp_task_rows *rows, const struct dfp_thread_job *job, uint32_t name)
{
    struct dfp_profile *p = rows->tables;
    uint32_t number = dfp_row_number(&rows->threads, job->id);

    if (number >= p->threads.len)
        dfp_resize(&p->threads, number + 1);
    struct dfp_thread *row = &p->threads.items[number];
    *row = job->row;
    row->process = dfp_row_number(&rows->processes, row->process);
    row->name = name;
    return number;
}

/* ---- Dropping ---- */

/* `moved_to` is not 0 for the rows that stay, and gets their new numbers. Gives the new count of rows. */
static uint32_t renumber(struct dfp_row_numbers *numbers, uint32_t *moved_to, uint32_t count)
{
    struct dfp_row_numbers old = *numbers;

    *numbers = (struct dfp_row_numbers){.last_old = old.last_old + (count - 1 - old.kept.len)};
    moved_to[0] = 0;
    for (uint32_t i = 1; i < count; i++)
        if (moved_to[i])
            moved_to[i] = 1 + dfp_push(&numbers->kept, i <= old.kept.len ? old.kept.items[i - 1]
                                                                         : old.last_old + (i - old.kept.len));
    dfp_array_free(&old.kept);
    return numbers->kept.len + 1;
}

static void drop_unused_commands(struct dfp_task_rows *rows)
{
    struct dfp_profile *p = rows->tables;
    struct dfp_interner old = rows->commands;
    const char **commands = dfp_alloc(p->processes.len, sizeof *commands);

    for (uint32_t i = 0; i < p->processes.len; i++)
        commands[i] = dfp_text(p, p->processes.items[i].command);
    dfp_each (text, &rows->command_texts)
        dfp_intern_borrowed(&p->strings, *text, dfp_interned(&old, 0));
    rows->commands = (struct dfp_interner){0};
    for (uint32_t i = 0; i < p->processes.len; i++)
        p->processes.items[i].command = command_text(rows, commands[i]);
    dfp_interner_free(&old);
    free(commands);
}

/* A parent's row is before its children's. */
void dfp_keep_task_rows(struct dfp_task_rows *rows, const struct dfp_kept_threads_job *job)
{
    struct dfp_profile *p = rows->tables;
    uint32_t thread_count = p->threads.len, process_count = p->processes.len;
    uint32_t *threads = dfp_alloc(thread_count, sizeof *threads),
             *processes = dfp_alloc(process_count, sizeof *processes);

    for (uint32_t i = 0; i < job->count; i++) {
        uint32_t number = dfp_row_number(&rows->threads, job->ids[i]);
        threads[number] = processes[p->threads.items[number].process] = true;
    }
    for (uint32_t i = process_count - 1; i > 0; i--)
        processes[p->processes.items[i].parent] |= processes[i];
    p->threads.len = renumber(&rows->threads, threads, thread_count);
    p->processes.len = renumber(&rows->processes, processes, process_count);
    for (uint32_t i = 1; i < process_count; i++) {
        struct dfp_process row = p->processes.items[i];
        row.parent = processes[row.parent];
        if (processes[i])
            p->processes.items[processes[i]] = row;
    }
    for (uint32_t i = 1; i < thread_count; i++) {
        struct dfp_thread row = p->threads.items[i];
        row.process = processes[row.process];
        if (threads[i])
            p->threads.items[threads[i]] = row;
    }
    drop_unused_commands(rows);
    free(threads);
    free(processes);
}
