#include "render/text/live.h"

#include "base/memory.h"
#include "profile/code.h"
#include "profile/wall_clock.h"
#include "render/text/cells.h"
#include "render/text/lines.h"
#include "render/text/overview.h"

#include <string.h>

enum {
    WIDE = 100, /* a screen with room for every column */
    WARNINGS_SHOWN = 2,
    LINES_AROUND_FUNCTIONS = 4, /* the rows' headings; a blank line, a title and the functions' headings */
    CLOCK_AT = 11,              /* "14:02:10" in dfp_instant_text */
    CLOCK_BYTES = 8,
};

/* Appends a table's lines, and frees it. */
static void add_table(struct dfp_lines *lines, struct dfp_table *table)
{
    char *text = NULL;
    size_t len;
    FILE *out = open_memstream(&text, &len);

    if (!out)
        dfp_out_of_memory();
    dfp_table_print(table, out);
    fclose(out);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;)
        dfp_add_line(lines, line == text ? DFP_LINE_BOLD : DFP_LINE_PLAIN, "%s", line);
    free(text);
}

static void add_heading(struct dfp_lines *lines, const struct dfp_header *header, const struct dfp_live *live)
{
    const char *title = dfp_title(header->profile);
    struct dfp_buffer text = {0};

    dfp_buffer_printf(&text, "%s · last %s", title && *title ? title : "Profile",
                      dfp_time_text(live->span_ns).text);
    if (live->to_unix_ns >= 0)
        dfp_buffer_printf(&text, " to %.*s %s", CLOCK_BYTES,
                          dfp_instant_text(live->to_unix_ns).text + CLOCK_AT,
                          dfp_zone_text(live->to_unix_ns).text);
    if (!isnan(live->busy_cpus)) {
        dfp_buffer_printf(&text, " · %.2f CPUs sampled", live->busy_cpus);
        dfp_append_rate(&text, header);
    }
    if (header->heap)
        dfp_buffer_printf(&text, " · heap %s", dfp_estimate_text(header->heap->use.live).text);
    dfp_add_line(lines, DFP_LINE_BOLD, "%s", dfp_buffer_text(&text));
    for (uint32_t i = 0; i < DFP_MIN(live->warnings.len, WARNINGS_SHOWN); i++) {
        text.len = 0;
        dfp_append_finding(&text, &live->warnings.items[i], NULL);
        dfp_add_line(lines, DFP_LINE_PLAIN, "! %s", dfp_buffer_text(&text));
    }
    dfp_buffer_free(&text);
}

static void rate_cell(struct dfp_table *table, double per_second)
{
    if (per_second < 100)
        dfp_cell(table, "%.1f", per_second);
    else
        dfp_cell_count(table, isnan(per_second) ? DFP_UNMEASURED : dfp_whole(per_second));
}

static void row_cells(struct dfp_table *table, const struct dfp_live_row *row, bool opened, bool wide)
{
    rate_cell(table, row->per_second);
    dfp_cell_count(table, dfp_measured_if(wide, row->open_calls));
    dfp_cell_time(table, row->p50_ns);
    dfp_cell_time(table, row->p99_ns);
    dfp_cell_time(table, dfp_measured_if(wide, row->max_ns));
    dfp_cell_share(table, row->running);
    dfp_cell_share(table, wide ? row->runnable : NAN);
    dfp_cell_share(table, row->blocked);
    dfp_cell_share(table, row->share);
    dfp_cell(table, "%s%s%s", opened ? "" : "  ", opened ? row->path : row->name,
             !opened && row->has_phases ? " +" : "");
}

/* `count` rows from `first`. */
static void add_rows(struct dfp_lines *lines, const struct dfp_header *header, const struct dfp_live *live,
                     uint32_t first, uint32_t count, uint32_t width)
{
    static const char *const headings[] = {"Calls/s", "Open",     "p50",       "p99",
                                           "Max",     "Running%", "Runnable%", "Blocked%"};
    struct dfp_table table = {.width = width};

    for (size_t i = 0; i < DFP_COUNT(headings); i++)
        dfp_table_column(&table, headings[i], DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(&table,
                     dfp_arena_format(lines->arena, "%% of %s", header->weight ? header->weight->name : ""),
                     DFP_RIGHT | DFP_OPTIONAL);
    dfp_table_column(
        &table, dfp_arena_format(lines->arena, "Name (by %s)", dfp_live_order_names[live->request.order]),
        DFP_SHRINK);
    for (uint32_t i = first; i < first + count; i++)
        row_cells(&table, &live->rows.items[i], i == 0, width >= WIDE);
    add_table(lines, &table);
}

static void add_functions(struct dfp_lines *lines, const struct dfp_header *header,
                          const struct dfp_live_row *row, uint32_t count, uint32_t width)
{
    const struct dfp_profile *p = header->profile;
    struct dfp_table table = {.width = width};

    dfp_add_line(lines, DFP_LINE_PLAIN, "%s", "");
    dfp_add_line(lines, DFP_LINE_BOLD,
                 row->functions.len ? "Functions in %s, by %s" : "%s has no %s samples in this time",
                 row->path, header->weight->name);
    if (!row->functions.len)
        return;
    dfp_table_column(&table, dfp_weight_heading(header, "Self"), DFP_RIGHT);
    dfp_column_of_margins(&table);
    dfp_table_column(&table, "%", DFP_RIGHT);
    dfp_table_column(&table, "Function", DFP_SHRINK);
    dfp_table_column(&table, "From", DFP_SHRINK | DFP_OPTIONAL);
    for (uint32_t i = 0; i < DFP_MIN(row->functions.len, count); i++) {
        const struct dfp_live_function *function = &row->functions.items[i];
        dfp_cells_of_weight(&table, header, function->weight, function->margin, function->share);
        dfp_cell_text(&table, dfp_function_label(p, function->function));
        dfp_cell_text(&table, function->from ? dfp_function_label(p, function->from) : "");
    }
    add_table(lines, &table);
}

void dfp_lay_out_live(struct dfp_lines *lines, const struct dfp_header *header, const struct dfp_live *live,
                      struct dfp_screen_size size)
{
    add_heading(lines, header, live);
    if (!live->rows.len) {
        dfp_add_line(lines, DFP_LINE_PLAIN, "The opened row did not run in this time.");
        return;
    }
    /* The rows get up to half of the room, and scroll by pages to keep the selected one in sight. */
    uint32_t used = lines->len + LINES_AROUND_FUNCTIONS,
             room = size.height ? DFP_MAX(size.height, used + 1) - used : UINT32_MAX;
    uint32_t page = DFP_MIN(live->rows.len, header->weight ? DFP_MAX(room / 2, 1) : room),
             first = live->selected / page * page;
    uint32_t count = DFP_MIN(page, live->rows.len - first), top = lines->len + 1;

    add_rows(lines, header, live, first, count, size.width);
    if (size.height)
        lines->items[top + live->selected - first].style = DFP_LINE_SELECTED;
    if (count <= live->children)
        dfp_add_line(lines, DFP_LINE_DIM, "Rows %u to %u of %u.", first + 1, first + count,
                     live->children + 1);
    if (header->weight)
        add_functions(lines, header, &live->rows.items[live->selected], room - page, size.width);
}
