/* The reader of duckdb's results, and the splitter of statements. */
#include "sql/duckdb_text.h"

#include <string.h>

static size_t bytes_in_cells;

static void measure_row(struct dfp_sql_results *results, const struct dfp_sql_cell *cells, size_t count)
{
    (void)results;
    for (size_t i = 0; i < count; i++)
        bytes_in_cells += strlen(cells[i].text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    size_t statement_len = dfp_duckdb_statement_length(text);
    struct dfp_buffer script = {0};
    struct dfp_error err;

    if (statement_len && text[statement_len - 1] != ';')
        abort();
    dfp_duckdb_write_statement(&script, text);
    dfp_buffer_free(&script);
    bytes_in_cells = 0;
    dfp_duckdb_read_result(text, &(struct dfp_sql_results){measure_row}, &err);
    if (bytes_in_cells > size + strlen("plan"))
        abort();
    free(text);
    return 0;
}
