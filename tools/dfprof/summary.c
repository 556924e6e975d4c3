/* The findings as Markdown, for an issue, a review or an agent. */
#include "render/text/summary.h"
#include "render/json/overview.h"
#include "view.h"

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *limit,
                           struct dfp_error *err)
{
    (void)err;
    return dfp_summary_of(arena, header, *(const uint64_t *)limit);
}

static void print(FILE *out, const struct dfp_header *header, const void *summary)
{
    dfp_print_summary(out, header, summary);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *summary)
{
    dfp_json_set_summary(answer, header->profile, summary);
}

int cli_summary(int argc, char **argv)
{
    uint64_t limit = 10;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most functions and binaries to list (10); 0 lists all"},
        {0}};
    const struct cli_view view = {
        .usage = "summary FILE... [options]",
        .about =
            "Writes a page of Markdown: the capture, its main bottleneck, the hottest chain and functions,\n"
            "findings, and what to measure next.\n",
        .options = options,
        .prints_warnings = true,
        .settings = &limit,
        .analyse = analyse,
        .print = print,
        .set_json = set_json};

    return cli_show(&view, argc, argv);
}
