/* The figures of a ranked row that can be shown and sorted by, under the names that users type. */
#pragma once

#include "analysis/scopes/scopes.h"
#include "base/error.h"

enum dfp_column_unit {
    DFP_COLUMN_TIME,
    DFP_COLUMN_SHARE,
    DFP_COLUMN_COUNT,
    DFP_COLUMN_WEIGHT, /* in the unit of the profile's weight */
    DFP_COLUMN_BYTES,
    DFP_COLUMN_RATIO,
    DFP_COLUMN_TEXT,
};

enum dfp_column_source {
    DFP_FROM_FIGURES,
    DFP_FROM_WAITS,
    DFP_FROM_HEAP,
    DFP_FROM_EVENTS,
    DFP_FROM_COUNTERS
};
/* By size is descending, and puts functions in order of weight. */
enum dfp_column_order { DFP_ORDER_BY_SIZE, DFP_ORDER_DESCENDING, DFP_ORDER_ASCENDING };

struct dfp_column {
    const char *name, *heading;
    enum dfp_column_source source;
    size_t offset; /* in the row's figures, waits or heap; a counter goes by the column's name */
    enum dfp_column_unit unit;
    enum dfp_column_order order;
};

typedef DFP_ARRAY(struct dfp_column) dfp_columns;

/* One cell of a column. A whole number is in both `integer` and `number`. */
struct dfp_value {
    bool known;
    int64_t integer;
    double number;
    const char *text;
};

/* A fixed column, or one of the profile's counters. An unknown name is -EINVAL, and lists the known ones. */
int dfp_find_column(const struct dfp_profile *profile, const char *name, struct dfp_column *column,
                    struct dfp_error *err);
struct dfp_value dfp_column_value(const struct dfp_column *column, const struct dfp_row_figures *row);
/* Of a column of the heap, or else of the row's inclusive weight. */
int64_t dfp_column_margin(const struct dfp_column *column, const struct dfp_row_figures *row);
