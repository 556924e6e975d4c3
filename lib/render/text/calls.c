/* Functions in tables: top, tree and libs. */
#include "render/text/calls.h"

#include "analysis/calls/restored.h"
#include "base/memory.h"
#include "profile/code.h"
#include "render/text/lines.h"
#include "render/text/locks.h"
#include "render/text/waits.h"

#include <string.h>

enum { ROOM_FOR_AN_ALIAS = 32, ROOM_FOR_LEAVES = 38 }; /* bytes of names */
enum { DEEPEST_INDENT = 18 };

void dfp_append_function(struct dfp_buffer *out, const struct dfp_profile *p, uint32_t function,
                         bool full_name)
{
    const char *name = (full_name ? dfp_function_name : dfp_function_label)(p, function);
    const char *aliases = dfp_text(p, p->functions.items[function].aliases);
    size_t count = 0, first_len = strcspn(aliases, "\n");

    for (const char *c = aliases; *c; c++)
        count += *c == '\n' || !c[1];
    dfp_buffer_printf(out, "%s", name);
    if (count == 1 && strlen(name) + first_len <= ROOM_FOR_AN_ALIAS)
        dfp_buffer_printf(out, " (same code as %.*s)", (int)first_len, aliases);
    else if (count)
        dfp_buffer_printf(out, " (%zu %s)", count, count == 1 ? "alias" : "aliases");
}

/* After the first, only what matters and fits a column. */
void dfp_append_leaves(struct dfp_buffer *out, const struct dfp_profile *p, const dfp_leaves *leaves)
{
    size_t start = out->len;

    dfp_each (leaf, leaves) {
        const char *name = dfp_function_label(p, leaf->function);
        if (out->len > start && (!(leaf->share >= 0.05) || out->len - start + strlen(name) > ROOM_FOR_LEAVES))
            break;
        dfp_buffer_printf(out, "%s%s %s", out->len > start ? ", " : "", name,
                          dfp_percent_text(leaf->share).text);
    }
}

static void weight_cells(struct dfp_table *table, const struct dfp_header *header,
                         struct dfp_self_and_total weight)
{
    dfp_cells_of_weight(table, header, weight.self, weight.self_margin, weight.self_share);
    dfp_cells_of_weight(table, header, weight.total, weight.total_margin, weight.total_share);
}

static void library_cell(struct dfp_table *table, const struct dfp_profile *p, uint32_t function)
{
    dfp_cell_text(table, dfp_module_label(p, p->functions.items[function].module));
    dfp_cell_style(table, DFP_DIM);
}

static void function_cell(struct dfp_table *table, const struct dfp_profile *p, uint32_t function,
                          bool full_name)
{
    struct dfp_buffer name = {0};

    dfp_append_function(&name, p, function, full_name);
    dfp_cell_take(table, &name);
}

void dfp_table_of_functions(struct dfp_table *table, const struct dfp_header *header,
                            const dfp_function_rows *rows)
{
    dfp_columns_of_weights(table, "Self", "Total");
    dfp_table_column(table, "Library", DFP_OPTIONAL | DFP_SHRINK);
    dfp_table_column(table, "Function", DFP_SHRINK);
    dfp_each (row, rows) {
        if (!row->weight.self)
            continue;
        weight_cells(table, header, row->weight);
        library_cell(table, header->profile, row->function);
        function_cell(table, header->profile, row->function, false);
    }
}

/* ---- top ---- */

static void print_centre(FILE *out, const struct dfp_header *header, const struct dfp_top *top)
{
    const struct dfp_function_row *centre = top->matches.items;
    char *title = dfp_format("%s of %s", top->options.callers ? "Callers" : "Callees",
                             dfp_function_name(header->profile, centre->function));

    dfp_print_title(out, header, title);
    fprintf(out, "It has %s itself, and %s with its callees.",
            dfp_percent_text(centre->weight.self_share).text,
            dfp_percent_text(centre->weight.total_share).text);
    if (top->matches.len > 1)
        fprintf(out, " It is the heaviest of %s that match.", dfp_counted(top->matches.len, "function").text);
    fputs("\n\n", out);
    free(title);
}

static void line_cell(struct dfp_table *table, const struct dfp_top_row *row, bool whole_path)
{
    if (row->file)
        dfp_cell(table, "%s:%u", whole_path ? row->file : dfp_basename(row->file), row->line);
    else
        dfp_cell_text(table, NULL);
    dfp_cell_style(table, DFP_DIM);
}

void dfp_print_top(FILE *out, const struct dfp_header *header, const struct dfp_top *top)
{
    static const struct {
        const char *title, *heading, *noun;
    } kinds[] = {[DFP_BY_FUNCTION] = {"Functions", "Function", "function"},
                 [DFP_BY_FILE] = {"Source files", "File", "file"},
                 [DFP_BY_LINE] = {"Source lines", "Function", "line"},
                 [DFP_BY_LIBRARY] = {"Libraries", "Library", "file"}};
    const struct dfp_top_options *options = &top->options;
    uint32_t shrink = options->full_names ? 0 : DFP_SHRINK;
    struct dfp_table table = {0};

    if (top->matches.len)
        print_centre(out, header, top);
    else
        dfp_print_title(out, header, kinds[options->by].title);
    dfp_columns_of_weights(&table, "Self", "Total");
    dfp_table_column(&table, options->by == DFP_BY_LINE ? "Line" : "Library", DFP_OPTIONAL | shrink);
    dfp_table_column(&table, kinds[options->by].heading, shrink);
    dfp_each (row, &top->rows) {
        weight_cells(&table, header, row->weight);
        if (options->by == DFP_BY_LINE)
            line_cell(&table, row, options->full_names);
        else
            library_cell(&table, header->profile, row->function);
        if (row->name)
            dfp_cell_text(&table, row->name);
        else
            function_cell(&table, header->profile, row->function, options->full_names);
    }
    dfp_table_print(&table, out);
    dfp_print_shown(out, top->rows.len, top->count, kinds[options->by].noun);
    dfp_print_wait_places(out, header->profile, &top->waits, "% of the waiting that is ranked");
    if (top->waits.len)
        dfp_print_categories(out, header->blocked_by);
    dfp_print_contention(out, header->profile, top->locks);
}

/* ---- tree ---- */

void dfp_print_branches(FILE *out, const struct dfp_header *header, const struct dfp_branches *tree)
{
    const struct dfp_tree_options *options = &tree->options;
    struct dfp_table table = {0};
    struct dfp_buffer name = {0};

    dfp_print_title(out, header, options->inverted ? "Functions, each above its callers" : "Call tree");
    dfp_columns_of_weights(&table, "Total", "Self");
    dfp_table_column(&table, "Function", options->full_names ? 0 : DFP_SHRINK);
    dfp_each (row, &tree->rows) {
        dfp_cells_of_weight(&table, header, row->weight.total, row->weight.total_margin,
                            row->weight.total_share);
        dfp_cells_of_weight(&table, header, row->weight.self, row->weight.self_margin,
                            row->weight.self_share);
        dfp_append_indent(&name, row->depth, DEEPEST_INDENT);
        dfp_append_function(&name, header->profile, row->function, options->full_names);
        dfp_buffer_printf(&name, "%s", row->restored ? " [" DFP_RESTORED_REMARK "]" : "");
        dfp_cell_take(&table, &name);
    }
    dfp_table_print(&table, out);
    fputc('\n', out);
    dfp_print_styled(out, DFP_DIM, "Showing %s", dfp_counted(tree->rows.len, "row").text);
    if (tree->hidden)
        dfp_print_styled(out, DFP_DIM, "; --min-pct %g %s %s %s", options->least_percent,
                         options->depth == UINT64_MAX ? "hides" : "and --depth hide",
                         dfp_count_text(tree->hidden).text, tree->hidden == 1 ? "branch" : "branches");
    fputs(".\n", out);
}

/* ---- libs ---- */

static void print_remedies(FILE *out, const struct dfp_profile *p, const struct dfp_modules *modules)
{
    bool first = true;

    dfp_each (row, &modules->rows) {
        if (!row->remedy)
            continue;
        if (first)
            dfp_print_heading(out, "To get the missing names", NULL);
        first = false;
        const struct dfp_module *module = &p->modules.items[row->module];
        char *text =
            dfp_format("%s%s%s%s: %s", dfp_basename(dfp_text(p, module->path)), module->note ? " (" : "",
                       dfp_text(p, module->note), module->note ? ")" : "", row->remedy);
        dfp_print_wrapped(out, DFP_YELLOW, "  ! ", text);
        free(text);
    }
}

void dfp_print_modules(FILE *out, const struct dfp_header *header, const struct dfp_modules *modules)
{
    const struct dfp_profile *p = header->profile;
    struct dfp_table table = {0};

    dfp_print_title(out, header, "Binaries");
    if (!modules->rows.len) {
        fputs("No sample in this profile names a binary.\n", out);
        return;
    }
    dfp_columns_of_weights(&table, "Self", "Total");
    dfp_table_column(&table, "Unnamed %", DFP_RIGHT);
    dfp_table_column(&table, "Symbols", 0);
    dfp_table_column(&table, "Build id", DFP_OPTIONAL);
    dfp_table_column(&table, "Path", DFP_SHRINK);
    dfp_each (row, &modules->rows) {
        const struct dfp_module *module = &p->modules.items[row->module];
        weight_cells(&table, header, row->weight);
        dfp_cell_share(&table, row->unresolved_share);
        dfp_cell_text(&table, row->symbols);
        dfp_cell_style(&table, row->remedy ? DFP_YELLOW : DFP_PLAIN);
        dfp_cell(&table, "%.12s", module->build_id ? dfp_text(p, module->build_id) : "-");
        dfp_cell_text(&table, dfp_text_or_null(p, module->path));
    }
    dfp_table_print(&table, out);
    print_remedies(out, p, modules);
    dfp_print_shown(out, modules->rows.len, modules->count, "file");
}
