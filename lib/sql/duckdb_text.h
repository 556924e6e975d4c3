/* The text that passes between dfprof and the duckdb program. */
#pragma once

#include "sql/engine.h"

/* Appends a row as a line of CSV in which only NULL is an empty field with no quotes. */
void dfp_duckdb_write_row(struct dfp_buffer *out, const struct dfp_sql_value *values, size_t count);
/* Appends the statements that create the macros. */
void dfp_duckdb_write_macros(struct dfp_buffer *out);
size_t dfp_duckdb_statement_length(const char *text);
/* The same statement, in a form whose result is printed as rows: a bare DESCRIBE is printed as a drawing. */
void dfp_duckdb_write_statement(struct dfp_buffer *out, const char *statement);
/* Reads what one statement printed under ".mode quote". It changes the text. */
int dfp_duckdb_read_result(char *text, struct dfp_sql_results *results, struct dfp_error *err);
