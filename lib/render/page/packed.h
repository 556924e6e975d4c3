/* Tables of integers, packed small for the page. tools/report/single/packed.js reads them. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

enum { DFP_PACKED_COLUMNS = 12 };

/* Starts as {.names = {...}}. A column named "+x" is stored as differences from the row before. */
struct dfp_packed {
    const char *names[DFP_PACKED_COLUMNS];
    struct dfp_buffer bytes[DFP_PACKED_COLUMNS];
    int64_t previous[DFP_PACKED_COLUMNS];
    uint32_t rows;
};

void dfp_packed_add(struct dfp_packed *table, const int64_t row[DFP_PACKED_COLUMNS]);
#define dfp_packed_row(table, ...) dfp_packed_add(table, (int64_t[DFP_PACKED_COLUMNS]){__VA_ARGS__})

/* Gives {rows, columns, bytes} and frees the table. The bytes are each column in turn, as zigzag varints,
 * deflated and in base64. */
json_t *dfp_packed_finish(struct dfp_packed *table);
