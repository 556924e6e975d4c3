/* Binaries, and the state of their symbols. */
#include "analysis/calls/inventory.h"
#include "answer.h"
#include "base/memory.h"
#include "draw.h"

static int ask(json_t *answer, const struct dfp_profile *profile, const void *limit, struct dfp_error *err)
{
    (void)err;
    dfp_set_modules(answer, profile, *(const uint64_t *)limit);
    return 0;
}

static void draw_remedies(json_t *modules)
{
    bool first = true;

    dfp_json_each (module, modules) {
        if (!dfp_has(module, "remedy"))
            continue;
        if (first)
            cli_draw_heading("To get the missing names", NULL);
        first = false;
        char *text = dfp_format("%s%s%s%s: %s", dfp_get_text(module, "name"),
                                dfp_has(module, "note") ? " (" : "", dfp_get_text(module, "note"),
                                dfp_has(module, "note") ? ")" : "", dfp_get_text(module, "remedy"));
        cli_print_wrapped(stdout, CLI_YELLOW, "  ! ", text);
        free(text);
    }
}

static void draw(const json_t *answer, const void *limit)
{
    json_t *modules = json_object_get(answer, "modules");
    struct cli_table table = {0};

    (void)limit;
    cli_draw_title(answer, "Binaries");
    if (!json_array_size(modules)) {
        puts("No sample in this profile names a binary.");
        return;
    }
    cli_columns_of_weights(&table, "Self", "Total");
    cli_table_column(&table, "Unnamed %", CLI_RIGHT);
    cli_table_column(&table, "Symbols", 0);
    cli_table_column(&table, "Build id", CLI_OPTIONAL);
    cli_table_column(&table, "Path", CLI_SHRINK);
    dfp_json_each (module, modules) {
        cli_cell_weight(&table, answer, module, "self");
        cli_cell_weight(&table, answer, module, "total");
        cli_cell_member(&table, module, "unresolved_share", DFP_COLUMN_SHARE);
        cli_cell_member(&table, module, "symbols", DFP_COLUMN_TEXT);
        cli_table_style(&table, dfp_has(module, "remedy") ? CLI_YELLOW : CLI_PLAIN);
        cli_table_cell(&table, "%.12s", dfp_has(module, "build_id") ? dfp_get_text(module, "build_id") : "-");
        cli_cell_member(&table, module, "path", DFP_COLUMN_TEXT);
    }
    cli_table_print(&table, stdout);
    draw_remedies(modules);
    cli_draw_count((int64_t)json_array_size(modules), dfp_get_integer(answer, "module_count"), "file");
}

int cli_libs(int argc, char **argv)
{
    uint64_t limit = 40;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most binaries to show (40); 0 shows all"}, {0}};

    return cli_answer(&(struct cli_question){.usage = "libs FILE... [options]",
                                             .about =
                                                 "Lists the binaries on sampled stacks, which symbols each "
                                                 "had, and how to get missing names.\n",
                                             .options = options,
                                             .needs_samples = true,
                                             .ask = ask,
                                             .draw = draw,
                                             .settings = &limit},
                      argc, argv);
}
