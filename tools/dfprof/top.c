/* The hottest functions, files, lines or libraries, or one function's neighbours. */
#include "live.h"
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "view.h"

#include <errno.h>

struct settings {
    struct dfp_top_options top;
    int by, order;
};

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *context,
                           struct dfp_error *err)
{
    const struct settings *settings = context;
    struct dfp_top_options options = settings->top;

    if (options.callers && options.callees) {
        dfp_fail(err, -EINVAL, "ask for one at a time", "--callers and --callees cannot be combined");
        return NULL;
    }
    options.by = (enum dfp_top_by)settings->by;
    options.by_total = settings->order;
    return dfp_top_of(arena, header->profile, &options, err);
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    dfp_print_top(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    dfp_json_set_top(answer, header->profile, result);
}

int cli_top(int argc, char **argv)
{
    struct settings settings = {.top.limit = 20};
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &settings.top.limit, "N", "the most rows to show (20); 0 shows all"},
        {"by", 0, CLI_CHOICE, &settings.by, "function|file|line|library", "what a row is"},
        {"sort", 0, CLI_CHOICE, &settings.order, "self|total", "rank by own weight, or with callees"},
        {"callers", 0, CLI_TEXT, &settings.top.callers, "FUNCTION", "list what calls this function"},
        {"callees", 0, CLI_TEXT, &settings.top.callees, "FUNCTION", "list what it calls"},
        {"full-symbols", 0, CLI_FLAG, &settings.top.full_names, NULL, "do not shorten names"},
        {0}};

    if (cli_wants_live(argc, argv))
        return cli_live(argc, argv);
    return cli_show(
        &(struct cli_view){.usage = "top FILE... [options]",
                           .about = "Ranks functions by their own samples (Self) and by those "
                                    "with their callees (Total).\n"
                                    "To watch a running program instead, see 'dfprof top --live --help'.\n",
                           .options = options,
                           .needs_samples = true,
                           .analyse = analyse,
                           .print = print,
                           .set_json = set_json,
                           .settings = &settings},
        argc, argv);
}
