/* A comparison as text for a terminal, or as Markdown. */
#include "render/text/diff.h"

#include "analysis/figures.h"
#include "base/memory.h"
#include "render/text/table.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

struct printer {
    const struct dfp_diff *diff;
    const struct dfp_diff_layout *layout;
    FILE *out;
    const char **short_names; /* by text id */
};

/* ---- What differs between the two formats ---- */

static void print_heading(const struct printer *p, const char *heading)
{
    fputs(p->layout->markdown ? "\n### " : "\n", p->out);
    dfp_print_styled(p->out, p->layout->markdown ? DFP_PLAIN : DFP_BOLD, "%s", heading);
    fputs(p->layout->markdown ? "\n\n" : "\n", p->out);
}

__attribute__((format(printf, 4, 5))) static void print_item(const struct printer *p, enum dfp_style style,
                                                             const char *lead, const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        dfp_out_of_memory();
    va_end(args);
    if (p->layout->markdown) {
        fprintf(p->out, *lead ? "- **%.*s** " : "- ", (int)strcspn(lead, " "), lead);
        dfp_print_markdown(p->out, text);
        fputc('\n', p->out);
    } else {
        dfp_print_wrapped(p->out, style, lead, text);
    }
    free(text);
}

static void print_table(const struct printer *p, struct dfp_table *table)
{
    (p->layout->markdown ? dfp_table_print_markdown : dfp_table_print)(table, p->out);
}

static void print_footnote(const struct printer *p, uint32_t shown, uint32_t total, const char *rows)
{
    if (shown == total)
        return;
    fputs(p->layout->markdown ? "\n" : "", p->out);
    dfp_print_styled(p->out, p->layout->markdown ? DFP_PLAIN : DFP_DIM,
                     "%s of %s %s; --limit 0 shows them all.", dfp_count_text(shown).text,
                     dfp_count_text(total).text, rows);
    fputc('\n', p->out);
}

/* ---- Cells ---- */

static enum dfp_style verdict_style(enum dfp_verdict verdict)
{
    static const enum dfp_style styles[] = {DFP_DIM, DFP_RED, DFP_GREEN, DFP_YELLOW, DFP_CYAN};
    return styles[verdict];
}

static struct dfp_short_text signed_text(double amount, const char *unit)
{
    struct dfp_short_text out;

    snprintf(out.text, sizeof out.text, "%s%.30s",
             amount > 0   ? "+"
             : amount < 0 ? "-"
                          : "",
             dfp_amount_text(fabs(amount), unit).text);
    return out;
}

static void add_change_columns(struct dfp_table *table, const char *subject)
{
    static const char *const figures[] = {"Base", "New", "Change", "Noise"};

    dfp_table_column(table, subject, DFP_SHRINK);
    for (size_t i = 0; i < DFP_COUNT(figures); i++)
        dfp_table_column(table, figures[i], DFP_RIGHT);
    dfp_table_column(table, "Verdict", DFP_LEFT);
}

static void add_verdict(struct dfp_table *table, enum dfp_verdict verdict, const char *unit, bool sure)
{
    bool of_bytes = !strcmp(unit, DFP_UNIT_BYTES) && (verdict == DFP_SLOWER || verdict == DFP_FASTER);

    dfp_cell(table, "%s%s",
             !of_bytes               ? dfp_verdict_names[verdict]
             : verdict == DFP_SLOWER ? "more"
                                     : "less",
             sure ? "" : "?");
    dfp_cell_style(table, sure ? verdict_style(verdict) : DFP_YELLOW);
}

static void add_change(struct dfp_table *table, const char *name, const struct dfp_change *change,
                       const char *unit, bool sure)
{
    bool both = change->verdict != DFP_NEW && change->verdict != DFP_GONE;

    dfp_cell(table, "%s", name);
    dfp_cell(table, "%s", change->verdict == DFP_NEW ? "-" : dfp_amount_text(change->before, unit).text);
    dfp_cell(table, "%s", change->verdict == DFP_GONE ? "-" : dfp_amount_text(change->after, unit).text);
    dfp_cell(table, "%s", both ? dfp_change_percent_text(change).text : "-");
    dfp_cell(table, "%s", both ? dfp_noise_percent_text(change).text : "-");
    dfp_cell_style(table, DFP_DIM);
    add_verdict(table, change->verdict, unit, sure);
}

/* "a → b", or one of them when they read the same or a side has none. */
static void add_pair(struct dfp_table *table, const struct dfp_scope_change *row, const char *before,
                     const char *after)
{
    if (row->sides[DFP_BASE].ran && row->sides[DFP_NEXT].ran && strcmp(before, after) != 0)
        dfp_cell(table, "%s → %s", before, after);
    else
        dfp_cell(table, "%s", row->sides[DFP_NEXT].ran ? after : before);
}

static struct dfp_short_text rank_text(int32_t rank)
{
    return rank < 0 ? (struct dfp_short_text){"-"} : dfp_count_text(rank);
}

static uint32_t rows_to_show(const struct printer *p, uint32_t rows)
{
    return p->layout->limit && p->layout->limit < rows ? (uint32_t)p->layout->limit : rows;
}

/* ---- Sections ---- */

static void print_side(const struct printer *p, const char *lead, const struct dfp_diff_side *side)
{
    const struct dfp_run *first = side->runs;
    char ranks[32] = "";

    if (first->ranks)
        snprintf(ranks, sizeof ranks, ", %u rank%s", first->ranks, first->ranks == 1 ? "" : "s");
    if (side->count == 1)
        print_item(p, DFP_BOLD, lead, "%s%s", first->name, ranks);
    else
        print_item(p, DFP_BOLD, lead, "%u runs, %s to %s%s", side->count, first->name,
                   first[side->count - 1].name, ranks);
}

static bool has_ranks(const struct dfp_diff *diff)
{
    return diff->sides[DFP_BASE].runs->ranks > 1 || diff->sides[DFP_NEXT].runs->ranks > 1;
}

static void print_whole(const struct printer *p)
{
    const struct dfp_diff *diff = p->diff;
    struct dfp_table table = {0};

    if (!diff->has_wall && !diff->unit)
        return;
    fputc('\n', p->out);
    add_change_columns(&table, "Whole run");
    if (diff->has_wall)
        add_change(&table, "Wall time", &diff->wall, DFP_UNIT_NANOSECONDS, diff->wall_confidence.sure);
    if (diff->unit) {
        const char *series = dfp_runs_text(diff->set, diff->set->runs.items[0].series);
        bool unit_shows = !strcmp(diff->unit, DFP_UNIT_NANOSECONDS) || !strcmp(diff->unit, series);
        char *label =
            dfp_format("Sampled total (%s%s%s%s)", series, unit_shows ? "" : ", ",
                       unit_shows ? "" : diff->unit, has_ranks(diff) ? ", mean over the ranks" : "");
        add_change(&table, label, &diff->sampled, diff->unit, diff->sampled_confidence.sure);
        free(label);
    }
    print_table(p, &table);
}

static void add_scope(struct dfp_table *table, const struct dfp_runs *set, const struct dfp_scope_change *row)
{
    const struct dfp_scope_side *base = &row->sides[DFP_BASE], *next = &row->sides[DFP_NEXT];
    char *path = dfp_runs_path_text(set, row->path);

    add_change(table, path, &row->total, DFP_UNIT_NANOSECONDS, row->confidence.sure);
    dfp_cell(table, "%s", signed_text(dfp_change_size(&row->own), DFP_UNIT_NANOSECONDS).text);
    dfp_cell_style(table, verdict_style(row->own.verdict));
    add_pair(table, row, dfp_duration_text(base->mean_ns).text, dfp_duration_text(next->mean_ns).text);
    add_pair(table, row, dfp_amount_text(base->calls, "count").text,
             dfp_amount_text(next->calls, "count").text);
    add_pair(table, row, rank_text(base->slowest_rank).text, rank_text(next->slowest_rank).text);
    free(path);
}

static void print_scopes(const struct printer *p)
{
    uint32_t shown = rows_to_show(p, p->diff->scopes.len);
    struct dfp_table table = {0};

    if (!shown)
        return;
    print_heading(p, has_ranks(p->diff) ? "Scopes: exact time, on each one's slowest rank"
                                        : "Scopes: exact time");
    add_change_columns(&table, "Scope");
    dfp_table_column(&table, "Own", DFP_RIGHT);
    dfp_table_column(&table, "Mean", DFP_RIGHT);
    dfp_table_column(&table, "Calls", DFP_RIGHT);
    dfp_table_column(&table, "Rank", DFP_RIGHT | DFP_OPTIONAL);
    for (uint32_t i = 0; i < shown; i++)
        add_scope(&table, p->diff->set, &p->diff->scopes.items[i]);
    print_table(p, &table);
    print_footnote(p, shown, p->diff->scopes.len, "scopes");
}

static void print_heap(const struct printer *p)
{
    const struct dfp_diff *diff = p->diff;
    uint32_t scopes = diff->heap.len - 1, shown = rows_to_show(p, scopes);
    struct dfp_table table = {0};

    if (!shown)
        return;
    print_heading(p, dfp_arena_format(diff->arena, "Scopes: %s memory, estimated, with their phases",
                                      dfp_runs_text(diff->set, diff->set->runs.items[0].series)));
    add_change_columns(&table, "Scope");
    for (const struct dfp_heap_change *row = diff->heap.items + 1; row <= diff->heap.items + shown; row++)
        add_change(&table, dfp_diff_path(diff, row->path), &row->bytes, DFP_UNIT_BYTES, row->sure);
    print_table(p, &table);
    print_footnote(p, shown, scopes, "scopes");
}

static void describe_cause(const struct printer *p, struct dfp_buffer *text, const struct dfp_cause *cause)
{
    const struct dfp_runs *set = p->diff->set;
    uint32_t caller = dfp_runs_caller(set, cause->node);

    dfp_buffer_printf(text, " %s in %s", signed_text(cause->after - cause->before, DFP_UNIT_NANOSECONDS).text,
                      p->short_names[cause->function]);
    for (int i = 0; caller && i < DFP_CAUSE_CALLERS; i++, caller = dfp_runs_caller(set, caller))
        dfp_buffer_printf(text, " ← %s", p->short_names[dfp_runs_function(set, caller)]);
    dfp_buffer_printf(text, ".");
}

static void print_own_change(const struct printer *p, const struct dfp_scope_change *row)
{
    const struct dfp_runs *set = p->diff->set;
    double size_ns = dfp_change_size(&row->own), explained_ns = 0;
    char *path = dfp_runs_path_text(set, row->path), word[12], lead[16];
    struct dfp_buffer text = {0};

    dfp_buffer_printf(&text, "%s: %s", path, signed_text(size_ns, DFP_UNIT_NANOSECONDS).text);
    if (row->own.before > 0 && row->own.verdict != DFP_GONE)
        dfp_buffer_printf(&text, " (%s)", dfp_change_percent_text(&row->own).text);
    dfp_buffer_printf(&text, ".");
    for (const struct dfp_cause *cause = row->causes; cause < row->causes + row->cause_count; cause++) {
        if (cause->path != row->path)
            continue;
        dfp_buffer_printf(&text, "%s", explained_ns == 0 ? " Sampled:" : "");
        describe_cause(p, &text, cause);
        explained_ns += cause->after - cause->before;
    }
    snprintf(word, sizeof word, "%s%s", dfp_verdict_names[row->own.verdict], row->confidence.sure ? "" : "?");
    snprintf(lead, sizeof lead, "%-8s", word);
    print_item(p, row->confidence.sure ? verdict_style(row->own.verdict) : DFP_YELLOW, lead, "%s",
               dfp_buffer_text(&text));
    dfp_buffer_free(&text);
    free(path);
}

static void print_largest_scopes(const struct printer *p)
{
    dfp_u32_array rows = {0};
    bool headed = false;

    for (int direction = 1; direction >= -1; direction -= 2) {
        dfp_diff_largest_scopes(p->diff, direction, &rows);
        if (rows.len && !headed)
            print_heading(p, has_ranks(p->diff) ? "Largest changes in own time, on the slowest rank"
                                                : "Largest changes in own time");
        headed |= rows.len > 0;
        dfp_each (row, &rows)
            print_own_change(p, &p->diff->scopes.items[*row]);
    }
    dfp_array_free(&rows);
}

static void print_functions(const struct printer *p)
{
    const struct dfp_diff *diff = p->diff;
    dfp_u32_array rows = dfp_diff_ranked_functions(diff);
    uint32_t shown = rows_to_show(p, rows.len);
    struct dfp_table table = {0};

    if (!shown)
        return;
    print_heading(p, has_ranks(diff) ? "Functions: own samples, as the mean over the ranks"
                                     : "Functions: own samples");
    add_change_columns(&table, "Function");
    dfp_table_column(&table, "With callees", DFP_RIGHT);
    dfp_table_column(&table, "Verdict", DFP_LEFT);
    for (uint32_t i = 0; i < shown; i++) {
        const struct dfp_function_change *row = &diff->functions.items[rows.items[i]];
        add_change(&table, p->short_names[row->name], &row->own, diff->unit,
                   row->own.verdict == DFP_SAME || !dfp_diff_doubts_functions(diff));
        dfp_cell(&table, "%s → %s", dfp_amount_text(row->total.before, diff->unit).text,
                 dfp_amount_text(row->total.after, diff->unit).text);
        add_verdict(&table, row->total.verdict, diff->unit,
                    row->total.verdict == DFP_SAME || !dfp_diff_doubts_functions(diff));
    }
    print_table(p, &table);
    print_footnote(p, shown, rows.len, "functions");
}

static void print_confidence(const struct printer *p)
{
    const struct dfp_diff *diff = p->diff;
    bool any_marked =
        (diff->has_wall && !diff->wall_confidence.sure) || (diff->unit && !diff->sampled_confidence.sure);

    dfp_each (row, &diff->scopes)
        any_marked |= !row->confidence.sure && !diff->heap.len;
    dfp_each (row, &diff->heap)
        any_marked |= !row->sure;
    print_heading(p, diff->conclusion.sure ? "Confidence: sure" : "Confidence: inconclusive");
    print_item(p, DFP_PLAIN, "", "%s", diff->conclusion.reason);
    if (any_marked)
        print_item(p, DFP_PLAIN, "", "A verdict marked ? is inconclusive%s.",
                   diff->heap.len ? "" : "; --json gives the reason for each");
}

static void print_gate(const struct printer *p)
{
    static const char *const results[] = {NULL, "passed", "failed", "cannot be tested"};
    const struct dfp_gate *gate = &p->diff->gate;
    char heading[80];

    if (gate->result == DFP_GATE_NONE)
        return;
    snprintf(heading, sizeof heading, "Budget of %g %%: %s%s", 100 * gate->budget, results[gate->result],
             gate->result == DFP_GATE_PASSED && gate->warnings.len ? ", with reservations" : "");
    print_heading(p, heading);
    if (gate->result == DFP_GATE_PASSED)
        print_item(p, DFP_PLAIN, "", "Nothing was shown to be %s by more than that (%u tested).%s",
                   p->diff->heap.len ? "larger" : "slower", gate->tested,
                   gate->inconclusive.len ? " With --strict, what is inconclusive would fail." : "");
    dfp_each (reason, &gate->reasons)
        print_item(p, DFP_RED,
                   (uint32_t)(reason - gate->reasons.items) < gate->excesses ? "Over: " : "Cause: ", "%s",
                   *reason);
    dfp_each (warning, &gate->warnings)
        print_item(p, DFP_YELLOW, "Note: ", "%s", *warning);
}

void dfp_print_diff(FILE *out, const struct dfp_diff *diff, const struct dfp_diff_layout *layout)
{
    const struct printer p = {diff, layout, out, dfp_runs_short_names(diff->arena, diff->set)};

    print_side(&p, "Base: ", &diff->sides[DFP_BASE]);
    print_side(&p, "New:  ", &diff->sides[DFP_NEXT]);
    dfp_each (note, &diff->notes)
        print_item(&p, DFP_YELLOW, "Note: ", "%s", *note);
    if (diff->caveat)
        print_item(&p, DFP_YELLOW, "Note: ", "%s", diff->caveat);
    print_whole(&p);
    if (diff->heap.len) {
        print_heap(&p);
    } else {
        print_scopes(&p);
        print_largest_scopes(&p);
    }
    print_functions(&p);
    print_confidence(&p);
    print_gate(&p);
}
