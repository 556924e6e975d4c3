#include "sql/schema.h"

#include <ctype.h>
#include <string.h>

_Static_assert(DFP_SQL_TABLE_COUNT < 32, "a dfp_sql_table_set has a bit for each table");

const struct dfp_sql_table *const dfp_sql_tables[DFP_SQL_TABLE_COUNT] = {
#define X(name) &dfp_sql_##name,
    DFP_SQL_TABLES(X)
#undef X
};

const char *dfp_sql_definition_text(const struct dfp_sql_definition *definition, enum dfp_sql_dialect dialect)
{
    if (dialect == DFP_SQLITE || !definition->duckdb)
        return definition->sqlite;
    return *definition->duckdb ? definition->duckdb : NULL;
}

void dfp_sql_write_schema(struct dfp_buffer *out, enum dfp_sql_dialect dialect)
{
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++) {
        const struct dfp_sql_table *table = dfp_sql_tables[i];
        dfp_buffer_printf(out, "CREATE TABLE %s (%s, profile_id BIGINT", table->name, table->columns);
        if (dialect == DFP_SQLITE && table->key)
            dfp_buffer_printf(out, ", PRIMARY KEY (%s)) WITHOUT ROWID;\n", table->key);
        else
            dfp_buffer_printf(out, ");\n");
    }
    for (const struct dfp_sql_definition *view = dfp_sql_definitions; view->name; view++)
        if (view->parameters == DFP_SQL_VIEW)
            dfp_buffer_printf(out, "CREATE VIEW %s AS %s;\n", view->name,
                              dfp_sql_definition_text(view, dialect));
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The type 'samples/count' does not name a table. */
static const char *find_word(const char *text, const char *word)
{
    size_t len = strlen(word);

    for (const char *at = text; (at = strcasestr(at, word)); at++)
        if ((at == text || !is_word_byte(at[-1])) && !is_word_byte(at[len]) &&
            strncmp(at + len, "/count", strlen("/count")) != 0)
            return at;
    return NULL;
}

static bool has_word(const char *text, const char *word)
{
    return find_word(text, word);
}

/* These read tables, or their sizes, without spelling out their names. */
static bool reaches_every_table(const char *text)
{
    static const char *const words[] = {"vacuum",   "analyze",     "dbstat",
                                        "database", "query_table", "duckdb_tables"};

    for (size_t i = 0; i < DFP_COUNT(words); i++)
        if (has_word(text, words[i]))
            return true;
    return strcasestr(text, "query(");
}

dfp_sql_table_set dfp_sql_tables_named(const char *text, enum dfp_sql_dialect dialect)
{
    const struct dfp_sql_definition *definition = dfp_sql_definitions;
    struct dfp_buffer reached = {0};
    dfp_sql_table_set tables = 0;

    if (reaches_every_table(text))
        return DFP_SQL_ALL_TABLES;
    dfp_buffer_printf(&reached, "%s", text);
    while (definition->name)
        definition++;
    while (definition > dfp_sql_definitions) {
        const char *body = dfp_sql_definition_text(--definition, dialect);
        if (body && has_word(dfp_buffer_text(&reached), definition->name))
            dfp_buffer_printf(&reached, " %s", body);
    }
    for (unsigned i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        tables |= (dfp_sql_table_set)has_word(dfp_buffer_text(&reached), dfp_sql_tables[i]->name) << i;
    dfp_buffer_free(&reached);
    return tables;
}

bool dfp_sql_names_once(const char *text, unsigned table, enum dfp_sql_dialect dialect)
{
    const char *name = dfp_sql_tables[table]->name, *at = find_word(text, name);

    if (!at)
        return false;
    char *rest = dfp_format("%.*s %s", (int)(at - text), text, at + strlen(name));
    bool again = dfp_sql_tables_named(rest, dialect) >> table & 1;
    free(rest);
    return !again;
}
