/* Processes and threads. */
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "view.h"

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *limit,
                           struct dfp_error *err)
{
    struct dfp_rollup rollup;

    (void)err;
    dfp_rollup_init(&rollup, header->profile);
    const struct dfp_threads *threads = dfp_threads_of(arena, &rollup, *(const uint64_t *)limit);
    dfp_rollup_deinit(&rollup);
    return threads;
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    dfp_print_threads(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    dfp_json_set_threads(answer, header->profile, result);
}

int cli_threads(int argc, char **argv)
{
    uint64_t limit = 40;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most threads to show (40); 0 shows all"}, {0}};

    return cli_show(&(struct cli_view){.usage = "threads FILE... [options]",
                                       .about = "Lists the threads of every process, the heaviest first, "
                                                "with their waits and counters\nwhere those were recorded.\n",
                                       .options = options,
                                       .analyse = analyse,
                                       .print = print,
                                       .set_json = set_json,
                                       .settings = &limit},
                    argc, argv);
}
