#include "sql/print.h"

#include "base/text.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

const char *const dfp_sql_format_names[3] = {"table", "csv", "json"};

static void table_row(struct dfp_sql_results *results, const struct dfp_sql_cell *cells, size_t count)
{
    struct dfp_sql_printer *printer = (struct dfp_sql_printer *)results;
    struct dfp_table *table = &printer->table;

    for (size_t i = 0; i < count; i++) {
        if (!printer->rows) {
            dfp_table_column(table, cells[i].text, DFP_LEFT);
        } else if (cells[i].kind == DFP_CELL_NULL) {
            dfp_cell(table, "NULL");
            dfp_cell_style(table, DFP_DIM);
        } else {
            dfp_cell(table, "%s", cells[i].text);
        }
        if (cells[i].kind == DFP_CELL_NUMBER)
            table->flags.items[i] = DFP_RIGHT;
    }
    printer->rows++;
}

/* A spreadsheet takes text that starts like a formula for one, unless an apostrophe comes first. */
static void print_csv_text(const char *text)
{
    bool formula = *text && strchr("=+-@\t\r", *text);
    bool quoted = !*text || strpbrk(text, "\",\r\n");

    printf("%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    if (quoted)
        putchar('"');
}

static void csv_row(struct dfp_sql_results *results, const struct dfp_sql_cell *cells, size_t count)
{
    struct dfp_sql_printer *printer = (struct dfp_sql_printer *)results;
    struct dfp_buffer printable = {0};

    for (size_t i = 0; i < count; i++) {
        if (cells[i].kind != DFP_CELL_TEXT) {
            fputs(cells[i].text, stdout);
        } else if (printer->to_terminal) {
            printable.len = 0;
            dfp_text_printable(&printable, cells[i].text);
            print_csv_text(dfp_buffer_text(&printable));
        } else {
            print_csv_text(cells[i].text);
        }
        putchar(i + 1 < count ? ',' : '\n');
    }
    dfp_buffer_free(&printable);
}

static void print_json_text(const char *text)
{
    json_t *string = json_string(text);

    json_dumpf(string, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
}

/* A join can repeat a column's name, and readers of JSON keep only one value for a key. */
static void choose_json_keys(struct dfp_sql_printer *printer, const struct dfp_sql_cell *names, size_t count)
{
    struct dfp_interner taken = {0};

    for (size_t i = 0; i < count; i++) {
        char *key = dfp_format("%s", names[i].text);
        for (unsigned copy = 1; dfp_intern_find(&taken, key, strlen(key) + 1); copy++) {
            free(key);
            key = dfp_format("%s_%u", names[i].text, copy);
        }
        dfp_intern(&taken, key, strlen(key) + 1);
        dfp_push(&printer->json_keys, key);
    }
    dfp_interner_free(&taken);
}

/* Rows are printed as they come, and numbers as the engine spells them: DuckDB's can pass 64 bits. */
static void json_row(struct dfp_sql_results *results, const struct dfp_sql_cell *cells, size_t count)
{
    struct dfp_sql_printer *printer = (struct dfp_sql_printer *)results;

    if (!printer->rows++) {
        choose_json_keys(printer, cells, count);
        putchar('[');
        return;
    }
    fputs(printer->rows > 2 ? ",\n {" : "{", stdout);
    for (size_t i = 0; i < count; i++) {
        print_json_text(printer->json_keys.items[i]);
        fputs(": ", stdout);
        if (cells[i].kind == DFP_CELL_TEXT)
            print_json_text(cells[i].text);
        else
            fputs(cells[i].kind == DFP_CELL_NULL ? "null" : cells[i].text, stdout);
        fputs(i + 1 < count ? ", " : "}", stdout);
    }
}

void dfp_sql_print_begin(struct dfp_sql_printer *printer, enum dfp_sql_format format)
{
    static const struct dfp_sql_results printers[] = {
        [DFP_SQL_AS_TABLE] = {table_row}, [DFP_SQL_AS_CSV] = {csv_row}, [DFP_SQL_AS_JSON] = {json_row}};

    *printer = (struct dfp_sql_printer){.results = printers[format], .to_terminal = isatty(STDOUT_FILENO)};
}

void dfp_sql_print_end(struct dfp_sql_printer *printer)
{
    if (printer->table.flags.len)
        dfp_table_print(&printer->table, stdout);
    if (printer->json_keys.len)
        puts("]");
    dfp_each (key, &printer->json_keys)
        free(*key);
    dfp_array_free(&printer->json_keys);
    fflush(stdout);
}
