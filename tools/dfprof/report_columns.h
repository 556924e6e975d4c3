/* Tables of integers, packed small for the page. tools/report/single/packed.js reads them. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

enum { REPORT_MAX_COLUMNS = 8 };

/* Starts as {.names = {...}}. A column named "+x" is stored as differences from the row before. */
struct report_columns {
    const char *names[REPORT_MAX_COLUMNS];
    struct dfp_buffer bytes[REPORT_MAX_COLUMNS];
    int64_t previous[REPORT_MAX_COLUMNS];
    uint32_t rows;
};

void report_columns_add(struct report_columns *table, const int64_t row[REPORT_MAX_COLUMNS]);
#define report_add_row(table, ...) report_columns_add(table, (int64_t[REPORT_MAX_COLUMNS]){__VA_ARGS__})

/* Gives {rows, columns, bytes} and frees the table. The bytes are each column in turn, as zigzag varints,
 * deflated and in base64. */
json_t *report_columns_finish(struct report_columns *table);
