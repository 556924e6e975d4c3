/* A function's source, with the weight on each line. */
#include "base/memory.h"
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "source.h"
#include "view.h"

#include <string.h>

struct settings {
    const char *function;
    uint64_t limit;
};

static const char *source_dir;

/* Under --source-dir, the longest end of the recorded path that exists. */
static bool read_source(const char *path, struct dfp_buffer *contents)
{
    for (const char *end = path; source_dir && end; end = strchr(end + 1, '/')) {
        char *moved = dfp_format("%s/%s", source_dir, end);
        bool found = cli_read_source(moved, contents);
        free(moved);
        if (found)
            return true;
        contents->len = 0;
    }
    return cli_read_source(path, contents);
}

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *context,
                           struct dfp_error *err)
{
    const struct settings *settings = context;
    return dfp_annotation_of(arena, header->profile, settings->function, settings->limit, read_source, err);
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    dfp_print_annotation(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    dfp_json_set_annotation(answer, header->profile, result);
}

int cli_annotate(int argc, char **argv)
{
    struct settings settings = {.limit = 3};
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &settings.limit, "N",
         "the most matching functions to show (3); 0 shows all"},
        {"source-dir", 0, CLI_TEXT, &source_dir, "DIR", "look here for sources that have moved"},
        {0}};

    return cli_show(&(struct cli_view){.usage = "annotate FILE... [FUNCTION] [options]",
                                       .about = "Shows a function's source with the samples on each line, "
                                                "and marks the hottest with '>'.\nWith no FUNCTION, it "
                                                "shows the heaviest that has line numbers.\n",
                                       .options = options,
                                       .subject = &settings.function,
                                       .needs_samples = true,
                                       .analyse = analyse,
                                       .print = print,
                                       .set_json = set_json,
                                       .settings = &settings},
                    argc, argv);
}
