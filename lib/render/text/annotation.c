/* A function's source, with the weight on each line. */
#include "profile/code.h"
#include "render/text/balance.h"
#include "render/text/calls.h"
#include "render/text/lines.h"

enum { TAB_STOP = 8, LINE_COLUMN = 3 };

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

static void add_line(struct dfp_table *table, const struct dfp_listing *listing,
                     const struct dfp_listed_line *line, const char *unit)
{
    bool hottest = line->number == listing->hottest;
    double share = dfp_ratio((double)line->total, (double)listing->row.weight.total);

    amount_cell(table, line->self, unit);
    amount_cell(table, line->total, unit);
    if (line->total && !isnan(share))
        dfp_cell_share(table, share);
    else
        dfp_cell_text(table, "");
    dfp_cell(table, "%s%u", hottest ? "> " : "", line->number);
    dfp_cell_style(table, hottest ? DFP_RED : DFP_DIM);
    source_cell(table, line->text);
    dfp_cell_style(table, hottest ? DFP_RED : share >= 0.1 ? DFP_YELLOW : line->total ? DFP_PLAIN : DFP_DIM);
}

static void print_lines(FILE *out, const struct dfp_listing *listing, const char *unit)
{
    struct dfp_table table = {0};

    dfp_table_column(&table, "Self", DFP_RIGHT);
    dfp_table_column(&table, "Total", DFP_RIGHT);
    dfp_table_column(&table, "%", DFP_RIGHT);
    dfp_table_column(&table, "Line", DFP_RIGHT);
    dfp_table_column(&table, "Source", DFP_OPTIONAL);
    dfp_each (line, &listing->lines) {
        bool gap = line > listing->lines.items && line->text && line->number > line[-1].number + 1;
        for (uint32_t i = 0; gap && i < table.flags.len; i++)
            dfp_cell_text(&table, i == LINE_COLUMN ? "…" : "");
        add_line(&table, listing, line, unit);
    }
    fputc('\n', out);
    dfp_table_print(&table, out);
    if (listing->unlisted)
        fprintf(out, "\nOf its self weight, %s is on lines that are unknown or not listed.\n",
                dfp_amount_text((double)listing->unlisted, unit).text);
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
    const char *module = dfp_module_label(p, p->functions.items[listing->row.function].module);
    struct dfp_self_and_total weight = listing->row.weight;
    struct dfp_buffer name = {0};

    dfp_append_function(&name, p, listing->row.function, true);
    dfp_print_styled(out, DFP_BOLD, "%s", dfp_buffer_text(&name));
    dfp_buffer_free(&name);
    fputc('\n', out);
    dfp_print_styled(
        out, DFP_PLAIN, "  %s: self %s (%s), total %s (%s)",
        listing->file ? listing->file
        : module      ? module
                      : "no source",
        dfp_amount_text((double)weight.self, unit).text, dfp_percent_text(weight.self_share).text,
        dfp_amount_text((double)weight.total, unit).text, dfp_percent_text(weight.total_share).text);
    fputc('\n', out);
    if (note)
        dfp_print_wrapped(out, DFP_YELLOW, "  ! ", note);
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
