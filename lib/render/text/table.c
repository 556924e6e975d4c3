#include "render/text/table.h"

#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum { GAP = 2, NARROWEST_SHRUNK = 28, NARROWEST_TREE = 48, CONTEXT_BYTES = 4, SHRINKING_ROUNDS = 3 };

bool dfp_wants_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    return isatty(fileno(stream)) && !(no_colour && *no_colour) && !(term && !strcmp(term, "dumb"));
}

/* Steps over one character of valid UTF-8, and gives the columns that it takes. */
static uint32_t step(const char **text)
{
    static locale_t utf8;

    if (!(**text & 0x80)) {
        ++*text;
        return 1;
    }
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    wchar_t character = L'?';
    int len = mbtowc(&character, *text, strnlen(*text, 4)), width = wcwidth(character);
    uselocale(before);
    *text += DFP_MAX(len, 1);
    return width < 0 ? 1 : (uint32_t)width;
}

static uint32_t text_width(const char *text, size_t len)
{
    uint32_t width = 0;

    for (const char *end = text + len; text < end;)
        width += step(&text);
    return width;
}

static struct dfp_table_cell make_cell(const char *text, enum dfp_style style)
{
    struct dfp_buffer printable = {0};

    dfp_text_printable(&printable, text);
    const char *safe = dfp_buffer_text(&printable);
    struct dfp_table_cell cell = {dfp_format("%s", safe), text_width(safe, printable.len), style};
    dfp_buffer_free(&printable);
    return cell;
}

__attribute__((format(printf, 2, 0))) static struct dfp_table_cell
format_cell(enum dfp_style style, const char *format, va_list args)
{
    char *text;

    if (vasprintf(&text, format, args) < 0)
        dfp_out_of_memory();
    struct dfp_table_cell cell = make_cell(text, style);
    free(text);
    return cell;
}

static void print_cell(FILE *out, const struct dfp_table_cell *cell, bool colour)
{
    static const char *const codes[] = {NULL, "1", "2", "31", "32", "33", "36"};

    if (colour && cell->style)
        fprintf(out, "\033[%sm%s\033[0m", codes[cell->style], cell->text);
    else
        fputs(cell->text, out);
}

void dfp_table_column(struct dfp_table *table, const char *heading, uint32_t flags)
{
    dfp_push(&table->flags, flags);
    dfp_push(&table->cells, make_cell(heading, DFP_BOLD));
}

void dfp_cell(struct dfp_table *table, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    dfp_push(&table->cells, format_cell(DFP_PLAIN, format, args));
    va_end(args);
}

void dfp_cell_style(struct dfp_table *table, enum dfp_style style)
{
    dfp_last(&table->cells)->style = style;
}

/* Keeps a tree's indent, and both ends of the rest: the end is the most telling part of a name. The first
 * `skipped` bytes after the indent are left out too. */
static struct dfp_table_cell shrunk(const struct dfp_table_cell *cell, uint32_t width, size_t skipped)
{
    uint32_t head_width = (uint32_t)DFP_MIN(strspn(cell->text, " "), width / 2), indent = head_width;
    uint32_t head_room = head_width + (width - head_width) * 2 / 5;
    const char *head = cell->text + (skipped ? strspn(cell->text, " ") + skipped : indent), *head_end = head;

    for (head_width += skipped > 0; head_width + 1 < head_room && *head_end;)
        head_width += step(&head_end);
    const char *tail = head_end;
    uint32_t tail_width = text_width(tail, strlen(tail));
    while (*tail && head_width + (tail > head_end) + tail_width > width)
        tail_width -= step(&tail);
    char *text = dfp_format("%*s%s%.*s%s%s", (int)indent, "", skipped ? "…" : "", (int)(head_end - head),
                            head, tail > head_end ? "…" : "", tail);
    return (struct dfp_table_cell){text, head_width + (tail > head_end) + tail_width, cell->style};
}

/* The cells that read the same once they are shrunk. */
struct twins {
    const char *first;
    size_t common; /* the bytes that all share; SIZE_MAX while all are equal */
};

static const char *unindented(const struct dfp_table_cell *cell)
{
    return cell->text + strspn(cell->text, " ");
}

/* For each cell, where it first differs from those that would read the same, less a few bytes of context;
 * SIZE_MAX when there are none. */
static size_t *find_differences(const struct dfp_table_cell *whole, const struct dfp_table_cell *cut,
                                uint32_t count)
{
    struct twins *twins = dfp_alloc((size_t)count + 1, sizeof *twins);
    size_t *places = dfp_alloc(count, sizeof *places);
    struct dfp_interner readings = {0};

    for (uint32_t i = 0; i < count; i++) {
        const char *text = unindented(&whole[i]);
        places[i] = dfp_intern(&readings, unindented(&cut[i]), strlen(unindented(&cut[i])));
        struct twins *group = &twins[places[i]];
        *group = group->first ? *group : (struct twins){text, SIZE_MAX};
        size_t same = 0;
        while (text[same] && text[same] == group->first[same])
            same++;
        if (text[same] != group->first[same])
            group->common = DFP_MIN(group->common, same);
    }
    for (uint32_t i = 0; i < count; i++) {
        size_t place = twins[places[i]].common;
        place -= place == SIZE_MAX ? 0 : DFP_MIN(place, CONTEXT_BYTES);
        while (place && place != SIZE_MAX && (unindented(&whole[i])[place] & 0xc0) == 0x80)
            place--;
        places[i] = place;
    }
    dfp_interner_free(&readings);
    free(twins);
    return places;
}

/* Texts that differ never come to read the same: those that would are cut to show where they differ, or
 * failing that not at all. */
static void shrink_column(struct dfp_table *table, uint32_t column, uint32_t width)
{
    uint32_t columns = table->flags.len, count = table->cells.len / columns;
    struct dfp_table_cell *whole = dfp_alloc(count, sizeof *whole), *cut = dfp_alloc(count, sizeof *cut);

    for (uint32_t i = 0; i < count; i++) {
        whole[i] = table->cells.items[i * columns + column];
        cut[i] = whole[i].width > width ? shrunk(&whole[i], width, 0) : whole[i];
    }
    for (int round = 0; round < SHRINKING_ROUNDS; round++) {
        size_t *places = find_differences(whole, cut, count);
        for (uint32_t i = 0; i < count; i++) {
            if (places[i] == SIZE_MAX || cut[i].text == whole[i].text)
                continue;
            free(cut[i].text);
            cut[i] = round + 1 < SHRINKING_ROUNDS ? shrunk(&whole[i], width, places[i]) : whole[i];
        }
        free(places);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (cut[i].text != whole[i].text)
            free(whole[i].text);
        table->cells.items[i * columns + column] = cut[i];
    }
    free(cut);
    free(whole);
}

static void drop_last_shares(struct dfp_table_cell *cell, uint32_t width)
{
    for (char *at = cell->text + strlen(cell->text); cell->width > width && at-- > cell->text;) {
        if (strncmp(at, "%, ", 3) != 0 && strncmp(at, "%; ", 3) != 0)
            continue;
        for (const char *dropped = at + 1; *dropped;)
            cell->width -= step(&dropped);
        at[1] = '\0';
    }
}

/* A column that is left out has width 0. */
static uint32_t *measure_columns(const struct dfp_table *table)
{
    uint32_t columns = table->flags.len, *widths = dfp_alloc(columns, sizeof *widths);

    for (uint32_t column = 0; column < columns; column++) {
        bool shown = !(table->flags.items[column] & DFP_OPTIONAL);
        for (uint32_t i = column; i < table->cells.len; i += columns) {
            const struct dfp_table_cell *cell = &table->cells.items[i];
            widths[column] = DFP_MAX(widths[column], cell->width);
            shown |= i >= columns && cell->width && strcmp(cell->text, "-") != 0;
        }
        widths[column] = shown ? widths[column] : 0;
    }
    return widths;
}

static void fit_columns(const struct dfp_table *table, uint32_t *widths)
{
    uint32_t width = table->width ? table->width : DFP_TEXT_WIDTH;
    uint64_t total = table->indent;

    for (uint32_t i = 0; i < table->flags.len; i++) {
        if (table->flags.items[i] & DFP_SHRINK)
            widths[i] = DFP_MIN(widths[i], width);
        total += widths[i] ? widths[i] + GAP : 0;
    }
    for (; total > width + GAP; total--) {
        uint32_t *widest = NULL;
        for (uint32_t i = 0; i < table->flags.len; i++)
            if (table->flags.items[i] & DFP_SHRINK &&
                widths[i] > (widest                                 ? *widest
                             : table->flags.items[i] & DFP_INDENTED ? NARROWEST_TREE
                                                                    : NARROWEST_SHRUNK))
                widest = &widths[i];
        if (!widest)
            break;
        --*widest;
    }
}

static void print_row(const struct dfp_table *table, const struct dfp_table_cell *cells,
                      const uint32_t *widths, FILE *out, bool colour)
{
    uint32_t pending = table->indent; /* spaces wait for text, so that no line ends in them */

    for (uint32_t i = 0; i < table->flags.len; i++) {
        if (!widths[i])
            continue;
        uint32_t padding = widths[i] - DFP_MIN(cells[i].width, widths[i]);
        uint32_t before = table->flags.items[i] & DFP_RIGHT ? padding : 0;
        pending += before;
        if (*cells[i].text) {
            fprintf(out, "%*s", (int)pending, "");
            print_cell(out, &cells[i], colour);
            pending = 0;
        }
        pending += padding - before + GAP;
    }
    fputc('\n', out);
}

static void table_free(struct dfp_table *table)
{
    dfp_each (cell, &table->cells)
        free(cell->text);
    dfp_array_free(&table->cells);
    dfp_array_free(&table->flags);
}

void dfp_table_print(struct dfp_table *table, FILE *out)
{
    uint32_t columns = table->flags.len, *widths = measure_columns(table);
    bool colour = dfp_wants_colour(out), headed = false;

    fit_columns(table, widths);
    for (uint32_t i = 0; i < table->cells.len; i++)
        if (table->flags.items[i % columns] & DFP_SHARE_LIST)
            drop_last_shares(&table->cells.items[i], widths[i % columns]);
    for (uint32_t i = 0; i < columns; i++) {
        headed |= table->cells.items[i].width > 0;
        if (table->flags.items[i] & DFP_SHRINK && widths[i])
            shrink_column(table, i, widths[i]);
    }
    for (uint32_t i = headed ? 0 : columns; columns && i + columns <= table->cells.len; i += columns)
        print_row(table, &table->cells.items[i], widths, out, colour);
    free(widths);
    table_free(table);
}

void dfp_print_markdown(FILE *out, const char *text)
{
    struct dfp_table_cell safe = make_cell(text, DFP_PLAIN);

    for (const char *c = safe.text; *c; c++) {
        /* An underscore inside a word is never emphasis, and is common in names. */
        bool in_word = *c == '_' && c > safe.text && isalnum((unsigned char)c[-1]);
        if (strchr("\\`*_[]<>|&~#$", *c) && !in_word)
            fputc('\\', out);
        fputc(*c, out);
    }
    free(safe.text);
}

void dfp_print_markdown_start(FILE *out, const char *text)
{
    text += strspn(text, " ");
    size_t digits = strspn(text, "0123456789");
    char mark = text[digits];

    fwrite(text, 1, digits, out);
    if (mark && strchr(digits ? ".)" : "-+", mark) && !isdigit((unsigned char)text[digits + 1]))
        fputc('\\', out);
    dfp_print_markdown(out, text + digits);
}

void dfp_table_print_markdown(struct dfp_table *table, FILE *out)
{
    uint32_t columns = table->flags.len, *widths = measure_columns(table);

    for (uint32_t row = 0; columns && row + columns <= table->cells.len; row += columns) {
        for (uint32_t i = 0; i < columns; i++) {
            if (!widths[i])
                continue;
            fputs("| ", out);
            dfp_print_markdown(out, table->cells.items[row + i].text);
            fputc(' ', out);
        }
        fputs("|\n", out);
        for (uint32_t i = 0; !row && i < columns; i++)
            fputs(!widths[i] ? "" : table->flags.items[i] & DFP_RIGHT ? "|---:" : "|---", out);
        fputs(row ? "" : "|\n", out);
    }
    free(widths);
    table_free(table);
}

void dfp_print_styled(FILE *out, enum dfp_style style, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    struct dfp_table_cell cell = format_cell(style, format, args);
    va_end(args);
    print_cell(out, &cell, dfp_wants_colour(out));
    free(cell.text);
}

void dfp_print_wrapped(FILE *out, enum dfp_style lead_style, const char *lead, const char *text)
{
    struct dfp_table_cell first = make_cell(lead, lead_style), safe = make_cell(text, DFP_PLAIN);
    uint32_t used = first.width;

    print_cell(out, &first, dfp_wants_colour(out));
    for (const char *word = safe.text; *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " ");
        uint32_t width = text_width(word, len);
        if (word > safe.text && used + 1 + width > DFP_TEXT_WIDTH) {
            fprintf(out, "\n%*s", (int)first.width, "");
            used = first.width;
        } else if (word > safe.text) {
            fputc(' ', out);
            used++;
        }
        fwrite(word, 1, len, out);
        used += width;
        word += len;
    }
    fputc('\n', out);
    free(first.text);
    free(safe.text);
}
