/* Binaries, and the state of their symbols. */
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "view.h"

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *limit,
                           struct dfp_error *err)
{
    (void)err;
    return dfp_modules_of(arena, header->profile, *(const uint64_t *)limit);
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    dfp_print_modules(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    dfp_json_set_modules(answer, header->profile, result);
}

int cli_libs(int argc, char **argv)
{
    uint64_t limit = 40;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most binaries to show (40); 0 shows all"}, {0}};

    return cli_show(&(struct cli_view){.usage = "libs FILE... [options]",
                                       .about = "Lists the binaries on sampled stacks, which symbols each "
                                                "had, and how to get missing names.\n",
                                       .options = options,
                                       .needs_samples = true,
                                       .analyse = analyse,
                                       .print = print,
                                       .set_json = set_json,
                                       .settings = &limit},
                    argc, argv);
}
