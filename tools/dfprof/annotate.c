/* A function's source or instructions, with the weight on each. */
#include "base/memory.h"
#include "render/json/assembly.h"
#include "render/json/calls.h"
#include "render/text/calls.h"
#include "source.h"
#include "symbols/code_reader.h"
#include "view.h"

#include <string.h>

struct settings {
    const char *function;
    uint64_t limit;
    const struct dfp_load_options *load;
};

static const char *source_dir;
static bool show_instructions;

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

    if (!show_instructions)
        return dfp_annotation_of(arena, header->profile, settings->function, settings->limit, read_source,
                                 err);
    struct dfp_code_reader *code =
        dfp_code_reader_open(&settings->load->binaries, &settings->load->symbol_dirs);
    const struct dfp_assemblies *assemblies = dfp_assemblies_of(arena, header->profile, settings->function,
                                                                settings->limit, code, read_source, err);
    dfp_code_reader_close(code);
    return assemblies;
}

static void print(FILE *out, const struct dfp_header *header, const void *result)
{
    if (show_instructions)
        dfp_print_assemblies(out, header, result);
    else
        dfp_print_annotation(out, header, result);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *result)
{
    if (show_instructions)
        dfp_json_set_assemblies(answer, header->profile, result);
    else
        dfp_json_set_annotation(answer, header->profile, result);
}

int cli_annotate(int argc, char **argv)
{
    struct settings settings = {.limit = 3};
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &settings.limit, "N",
         "the most matching functions to show (3); 0 shows all"},
        {"asm", 0, CLI_FLAG, &show_instructions, NULL, "show the instructions between the source lines"},
        {"source-dir", 0, CLI_TEXT, &source_dir, "DIR", "look here for sources that have moved"},
        {0}};

    return cli_show(&(struct cli_view){.usage = "annotate FILE... [FUNCTION] [options]",
                                       .about = "Shows a function's source with the samples on each line, "
                                                "and marks the hottest with '>'.\nWith no FUNCTION, it "
                                                "shows the heaviest that has line numbers.\n",
                                       .options = options,
                                       .subject = &settings.function,
                                       .load = &settings.load,
                                       .needs_samples = true,
                                       .analyse = analyse,
                                       .print = print,
                                       .set_json = set_json,
                                       .settings = &settings},
                    argc, argv);
}
