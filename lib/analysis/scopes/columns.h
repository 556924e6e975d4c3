/* The figures of a ranked row that can be shown and sorted by, under the names that users type. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <jansson.h>

enum dfp_column_unit {
    DFP_COLUMN_TIME,
    DFP_COLUMN_SHARE,
    DFP_COLUMN_COUNT,
    DFP_COLUMN_WEIGHT, /* in the unit of the profile's weight */
    DFP_COLUMN_RATIO,
    DFP_COLUMN_TEXT,
};

/* The value is the row's member `key`, or that of its member `group`. */
struct dfp_column {
    const char *name, *heading;
    const char *group, *key;
    enum dfp_column_unit unit;
};

/* A fixed column, or one of the profile's counters. An unknown name is -EINVAL, and lists the known ones. */
int dfp_find_column(const struct dfp_profile *profile, const char *name, struct dfp_column *column,
                    struct dfp_error *err);
/* NULL when the row has no such figure. */
json_t *dfp_column_value(const struct dfp_column *column, const json_t *row);
