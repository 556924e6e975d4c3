/* A function's source or instructions, with the weight on each. */
#include "base/text.h"
#include "profile/code.h"
#include "render/text/balance.h"
#include "render/text/calls.h"
#include "render/text/lines.h"

#include <inttypes.h>
#include <string.h>

enum { TAB_STOP = 8, LINE_COLUMN = 4 };

static void source_cell(struct dfp_table *table, const char *text)
{
    struct dfp_buffer spaced = {0};

    for (; text && *text; text++) {
        if (*text == '\t')
            dfp_buffer_printf(&spaced, "%*s", (int)(TAB_STOP - spaced.len % TAB_STOP), "");
        else
            dfp_buffer_append(&spaced, text, 1);
    }
    dfp_cell_take(table, &spaced);
}

static void amount_cell(struct dfp_table *table, int64_t amount, const char *unit)
{
    if (amount)
        dfp_cell_amount(table, amount, unit);
    else
        dfp_cell_text(table, "");
}

static void add_columns(struct dfp_table *table, const char *place, const char *text)
{
    dfp_table_column(table, "Self", DFP_RIGHT);
    dfp_table_column(table, "Total", DFP_RIGHT);
    dfp_column_of_margins(table);
    dfp_table_column(table, "%", DFP_RIGHT);
    dfp_table_column(table, place, DFP_RIGHT);
    dfp_table_column(table, text, DFP_OPTIONAL);
}

static void add_gap(struct dfp_table *table)
{
    for (uint32_t i = 0; i < table->flags.len; i++)
        dfp_cell_text(table, i == LINE_COLUMN ? "…" : "");
}

/* Fills the first four cells of a row, and gives its share of the function. */
static double add_weights(struct dfp_table *table, int64_t self, int64_t total, int64_t margin,
                          struct dfp_function_row function, const char *unit)
{
    double share = total ? dfp_ratio((double)total, (double)function.weight.total) : NAN;

    amount_cell(table, self, unit);
    amount_cell(table, total, unit);
    dfp_cell_margin(table, total, margin);
    if (isnan(share))
        dfp_cell_text(table, "");
    else
        dfp_cell_share(table, share);
    return share;
}

static enum dfp_style heat(bool hottest, double share)
{
    return hottest ? DFP_RED : isnan(share) ? DFP_DIM : share >= 0.1 ? DFP_YELLOW : DFP_PLAIN;
}

static void add_line(struct dfp_table *table, const struct dfp_listing *listing,
                     const struct dfp_listed_line *line, const char *unit)
{
    bool hottest = line->number == listing->hottest;
    double share = add_weights(table, line->self, line->total, line->total_margin, listing->row, unit);

    dfp_cell(table, "%s%u", hottest ? "> " : "", line->number);
    dfp_cell_style(table, hottest ? DFP_RED : DFP_DIM);
    source_cell(table, line->text);
    dfp_cell_style(table, heat(hottest, share));
}

static void print_lines(FILE *out, const struct dfp_listing *listing, const char *unit)
{
    struct dfp_table table = {0};

    add_columns(&table, "Line", "Source");
    dfp_each (line, &listing->lines) {
        if (line > listing->lines.items && line->text && line->number > line[-1].number + 1)
            add_gap(&table);
        add_line(&table, listing, line, unit);
    }
    fputc('\n', out);
    dfp_table_print(&table, out);
    if (listing->unlisted)
        fprintf(out, "\nOf its self weight, %s is on lines that are unknown or not listed.\n",
                dfp_amount_text((double)listing->unlisted, unit).text);
}

static struct dfp_short_text weight_text(int64_t amount, int64_t margin, const char *unit)
{
    return margin < 0 ? dfp_amount_text((double)amount, unit) : dfp_bytes_text(amount, margin);
}

/* The function's name and weights, and a note if there is one. */
static void print_heading(FILE *out, const struct dfp_profile *p, struct dfp_function_row row,
                          const char *file, const char *note, const char *unit)
{
    const char *module = dfp_module_label(p, p->functions.items[row.function].module);
    struct dfp_self_and_total weight = row.weight;
    struct dfp_buffer name = {0};

    dfp_append_function(&name, p, row.function, true);
    dfp_print_styled(out, DFP_BOLD, "%s", dfp_buffer_text(&name));
    dfp_buffer_free(&name);
    fputc('\n', out);
    dfp_print_styled(
        out, DFP_PLAIN, "  %s: self %s (%s), total %s (%s)",
        file     ? file
        : module ? module
                 : "no source",
        weight_text(weight.self, weight.self_margin, unit).text, dfp_percent_text(weight.self_share).text,
        weight_text(weight.total, weight.total_margin, unit).text, dfp_percent_text(weight.total_share).text);
    fputc('\n', out);
    if (note)
        dfp_print_wrapped(out, DFP_YELLOW, "  ! ", note);
}

static void print_listing(FILE *out, const struct dfp_profile *p, const struct dfp_listing *listing,
                          const char *unit)
{
    static const char *const notes[DFP_SOURCE_SHOWN + 1] = {
        [DFP_SOURCE_MISSING] =
            "The source cannot be read, so only the sampled lines are listed; --source-dir gives its folder.",
        [DFP_SOURCE_CHANGED] =
            "The source has changed since the capture, so only the sampled lines are listed.",
        [DFP_SOURCE_UNVERIFIED] =
            "The profile has no checksum of this source, so it may have changed since."};
    const char *note = listing->file ? notes[listing->source]
                                     : "It has no line numbers: build it with -g, or see 'dfprof libs'.";

    print_heading(out, p, listing->row, listing->file, note, unit);
    if (listing->file)
        print_lines(out, listing, unit);
    dfp_print_lines_by_rank(out, listing->by_rank, unit);
}

void dfp_print_annotation(FILE *out, const struct dfp_header *header, const struct dfp_annotation *annotation)
{
    dfp_print_title(out, header, "Source lines");
    dfp_each (listing, &annotation->listings) {
        if (listing > annotation->listings.items)
            fputc('\n', out);
        print_listing(out, header->profile, listing, dfp_weight_unit(header));
    }
    if (annotation->count > 1)
        dfp_print_shown(out, annotation->listings.len, annotation->count, "matching function");
}

/* ---- Instructions ---- */

static void add_remark(struct dfp_table *table, struct dfp_buffer *text)
{
    for (uint32_t i = 1; i < table->flags.len; i++)
        dfp_cell_text(table, "");
    dfp_cell_take(table, text);
    dfp_cell_style(table, DFP_CYAN);
}

static void add_source_of(struct dfp_table *table, const struct dfp_assembly_row *row)
{
    const struct dfp_instruction *instruction = &row->instruction;
    struct dfp_buffer text = {0};

    dfp_buffer_printf(&text, "%s:%u", dfp_basename(instruction->file), instruction->line);
    if (instruction->inlined)
        dfp_buffer_printf(&text, " (%s)", instruction->inlined);
    for (const char *word = row->source; word && *(word += strspn(word, " \t")); word += strcspn(word, " \t"))
        dfp_buffer_printf(&text, " %.*s", (int)strcspn(word, " \t"), word);
    add_remark(table, &text);
}

static void add_instruction(struct dfp_table *table, const struct dfp_assembly *assembly,
                            const struct dfp_assembly_row *row, const char *unit)
{
    const struct dfp_instruction *instruction = &row->instruction;
    bool hottest = instruction->address == assembly->hottest;
    double share = add_weights(table, row->self, row->total, DFP_UNMEASURED, assembly->row, unit);

    dfp_cell(table, "%s%" PRIx64, hottest ? "> " : "", instruction->address);
    dfp_cell_style(table, hottest ? DFP_RED : DFP_DIM);
    if (instruction->target)
        dfp_cell(table, "    %s <%s>", instruction->text, instruction->target);
    else
        dfp_cell(table, "    %s", instruction->text);
    dfp_cell_style(table, heat(hottest, share));
}

static void print_instructions(FILE *out, const struct dfp_assembly *assembly, const char *unit)
{
    struct dfp_table table = {0};

    add_columns(&table, "Address", "Instruction");
    dfp_each (row, &assembly->rows) {
        if (row->follows_gap)
            add_gap(&table);
        if (row->starts_line)
            add_source_of(&table, row);
        add_instruction(&table, assembly, row, unit);
    }
    fputc('\n', out);
    dfp_table_print(&table, out);
}

void dfp_print_assemblies(FILE *out, const struct dfp_header *header, const struct dfp_assemblies *assemblies)
{
    dfp_print_title(out, header, "Instructions");
    dfp_each (assembly, &assemblies->functions) {
        if (assembly > assemblies->functions.items)
            fputc('\n', out);
        print_heading(out, header->profile, assembly->row, NULL, assembly->problem, dfp_weight_unit(header));
        if (assembly->rows.len)
            print_instructions(out, assembly, dfp_weight_unit(header));
    }
    fputc('\n', out);
    dfp_print_styled(out, DFP_DIM, "A sample often lands on the instruction after the one that was slow.");
    fputc('\n', out);
    if (assemblies->count > 1)
        dfp_print_shown(out, assemblies->functions.len, assemblies->count, "matching function");
}
