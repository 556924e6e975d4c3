/* Figures as JSON. Whatever was not measured, as analysis/figures.h defines that, becomes null. */
#pragma once

#include "analysis/figures.h"

#include <jansson.h>

json_t *dfp_json_measured(int64_t figure);
json_t *dfp_json_amount(int64_t amount);
json_t *dfp_json_number(double figure);
json_t *dfp_json_id(uint32_t id);
/* The text must be valid UTF-8, as all of a profile's is. */
json_t *dfp_json_string(const char *text);
json_t *dfp_json_text(const struct dfp_profile *profile, uint32_t text);
/* For text that may not be valid UTF-8, such as a path or an argument. */
json_t *dfp_json_repaired(const char *text);
/* Null unless `known`. */
json_t *dfp_json_if(bool known, int64_t figure);
json_t *dfp_json_ratio(double part, double whole);

#define dfp_json_set json_object_set_new_nocheck

/* An array of the expression's values, as `item` points to each item of a DFP_ARRAY. */
#define dfp_json_list(item, array, ...)                                                                      \
    __extension__({                                                                                          \
        json_t *item##_list_ = json_array();                                                                 \
        dfp_each (item, array)                                                                               \
            json_array_append_new(item##_list_, (__VA_ARGS__));                                              \
        item##_list_;                                                                                        \
    })

/* Prints JSON that is safe for a terminal too, and a newline. */
void dfp_json_print(FILE *out, const json_t *value);
