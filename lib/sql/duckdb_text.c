#include "sql/duckdb_text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { NUMBER_BYTES = 20 };

/* printf would take most of the time of a load. */
static inline void write_digits(struct dfp_buffer *out, uint64_t number)
{
    char digits[2 * NUMBER_BYTES] = {0}, *end = digits + NUMBER_BYTES, *first = end;

    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    memcpy(dfp_buffer_room(out, NUMBER_BYTES), first, NUMBER_BYTES);
    out->len += (size_t)(end - first);
}

static inline void write_byte(struct dfp_buffer *out, char byte)
{
    *dfp_buffer_room(out, 1) = (uint8_t)byte;
    out->len++;
}

static void write_quoted(struct dfp_buffer *out, const char *text)
{
    write_byte(out, '"');
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        dfp_buffer_append(out, text, (size_t)(quote - text));
        dfp_buffer_append(out, "\"\"", 2);
    }
    dfp_buffer_append(out, text, strlen(text));
    write_byte(out, '"');
}

void dfp_duckdb_write_row(struct dfp_buffer *out, const struct dfp_sql_value *values, size_t count)
{
    for (const struct dfp_sql_value *value = values; value < values + count; value++) {
        if (value->kind == DFP_SQL_TEXT) {
            write_quoted(out, value->text);
        } else if (value->kind == DFP_SQL_SIGNED && value->number < 0) {
            write_byte(out, '-');
            write_digits(out, -(uint64_t)value->number);
        } else if (value->kind != DFP_SQL_NULL) {
            write_digits(out, (uint64_t)value->number);
        }
        write_byte(out, value + 1 < values + count ? ',' : '\n');
    }
}

void dfp_duckdb_write_macros(struct dfp_buffer *out)
{
    static const char *const parameters[] = {"", "_a", "_a, _b"};
    const char *previous = "";

    for (const struct dfp_sql_definition *macro = dfp_sql_definitions; macro->name; macro++) {
        const char *body = dfp_sql_definition_text(macro, DFP_DUCKDB);
        if (macro->parameters == DFP_SQL_VIEW || !body)
            continue;
        if (strcmp(macro->name, previous) != 0)
            dfp_buffer_printf(out, "%sCREATE MACRO %s", *previous ? ";\n" : "", macro->name);
        else
            dfp_buffer_printf(out, ", ");
        dfp_buffer_printf(out, "(%s) AS (", parameters[macro->parameters]);
        for (; *body; body++)
            dfp_buffer_append(out, *body == '$' && isalpha((unsigned char)body[1]) ? "_" : body, 1);
        dfp_buffer_printf(out, ")");
        previous = macro->name;
    }
    dfp_buffer_printf(out, ";\n");
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* E'...', in which a backslash hides the next character. */
static const char *skip_escaped_string(const char *at)
{
    for (at += 2; *at; at++)
        if ((*at == '\\' && at[1]) || (*at == '\'' && at[1] == '\''))
            at++;
        else if (*at == '\'')
            return at + 1;
    return NULL;
}

/* A word, or a string between two copies of $$ or $word$. */
static const char *skip_word(const char *at)
{
    const char *end = at + 1;

    while (in_word(*end))
        end++;
    if (*at != '$' || *end != '$')
        return end;
    size_t len = (size_t)(++end - at);
    while ((end = strchr(end, '$')) && strncmp(end, at, len) != 0)
        end++;
    return end ? end + len : NULL;
}

/* Gives what follows the token, or NULL when it is not closed. */
static const char *skip_token(const char *at)
{
    static const char *const enclosures[][2] = {{"'", "'"}, {"\"", "\""}, {"--", "\n"}, {"/*", "*/"}};

    if (!strncasecmp(at, "e'", 2))
        return skip_escaped_string(at);
    if (in_word(*at) || *at == '$')
        return skip_word(at);
    for (size_t i = 0; i < DFP_COUNT(enclosures); i++) {
        const char *opener = enclosures[i][0], *closer = enclosures[i][1];
        if (!strncmp(at, opener, strlen(opener)))
            return (at = strstr(at + strlen(opener), closer)) ? at + strlen(closer) : NULL;
    }
    return at + 1;
}

size_t dfp_duckdb_statement_length(const char *text)
{
    for (const char *at = text; at && *at; at = skip_token(at))
        if (*at == ';')
            return (size_t)(at + 1 - text);
    return 0;
}

void dfp_duckdb_write_statement(struct dfp_buffer *out, const char *statement)
{
    static const char *const drawn[] = {"describe", "desc", "show"};
    size_t len = dfp_duckdb_statement_length(statement);

    for (size_t i = 0; i < DFP_COUNT(drawn); i++)
        if (!strncasecmp(statement, drawn[i], strlen(drawn[i])) && !in_word(statement[strlen(drawn[i])])) {
            dfp_buffer_printf(out, "FROM (%.*s\n)", (int)(len ? len - 1 : strlen(statement)), statement);
            return;
        }
    dfp_buffer_printf(out, "%s", statement);
}

/* Takes the quotes off in place, and gives what follows the closing one; NULL when there is none. */
static char *unquote(char *text)
{
    char *out = text;

    for (text++; *text != '\'' || *++text == '\''; text++)
        if (!(*out++ = *text))
            return NULL;
    *out = 0;
    return text;
}

static struct dfp_sql_cell bare_cell(const char *text)
{
    if (!strcmp(text, "NULL"))
        return (struct dfp_sql_cell){DFP_CELL_NULL, ""};
    if (!strcmp(text, "true") || !strcmp(text, "false"))
        return (struct dfp_sql_cell){DFP_CELL_BOOLEAN, text};
    return (struct dfp_sql_cell){isdigit((unsigned char)text[*text == '-']) ? DFP_CELL_NUMBER : DFP_CELL_TEXT,
                                 text};
}

typedef DFP_ARRAY(struct dfp_sql_cell) cell_array;

/* Gives the start of the next row, or NULL when this one is malformed. */
static char *read_row(char *text, cell_array *cells)
{
    char separator;

    cells->len = 0;
    do {
        bool quoted = *text == '\'';
        char *end = quoted ? unquote(text) : text + strcspn(text, ",\n");
        if (!end || (*end != ',' && *end != '\n'))
            return NULL;
        separator = *end;
        *end = 0;
        dfp_push(cells, quoted ? (struct dfp_sql_cell){DFP_CELL_TEXT, text} : bare_cell(text));
        text = end + 1;
    } while (separator == ',');
    return text;
}

/* EXPLAIN prints a drawing, whatever the mode. */
static void read_drawing(char *text, struct dfp_sql_results *results)
{
    results->row(results, &(struct dfp_sql_cell){DFP_CELL_TEXT, "plan"}, 1);
    for (const char *line; (line = strsep(&text, "\n"));)
        if (*line)
            results->row(results, &(struct dfp_sql_cell){DFP_CELL_TEXT, line}, 1);
}

int dfp_duckdb_read_result(char *text, struct dfp_sql_results *results, struct dfp_error *err)
{
    cell_array cells = {0};
    int rc = 0;

    if (*text && *text != '\'') {
        read_drawing(text, results);
        return 0;
    }
    for (uint32_t columns = 0; *text; columns = cells.len) {
        if (!(text = read_row(text, &cells)) || (columns && cells.len != columns)) {
            rc = dfp_fail(err, -EBADMSG, "keep the database with -o, and query it with duckdb itself",
                          "cannot read the result that duckdb printed");
            break;
        }
        results->row(results, cells.items, cells.len);
    }
    dfp_array_free(&cells);
    return rc;
}
