/* The model's JSON values: making them, and reading them back to draw. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

#include <jansson.h>

/* These give null for what is absent: text or id 0, a negative figure, a share of nothing. */
json_t *dfp_json_text(const struct dfp_profile *profile, uint32_t text);
json_t *dfp_json_id(uint32_t id);
json_t *dfp_json_measured(int64_t figure);
json_t *dfp_json_ratio(double part, double whole);
/* Null unless `known`. */
json_t *dfp_json_if(bool known, int64_t figure);
/* Takes over a string from dfp_format. */
json_t *dfp_json_take(char *text);
/* For text that may not be valid UTF-8. */
json_t *dfp_json_repaired(const char *text);

#define dfp_json_set json_object_set_new_nocheck

#define dfp_json_each(item, array)                                                                           \
    for (json_t *list_ = (array), *item = json_array_get(list_, 0); list_; list_ = NULL)                     \
        for (size_t at_ = 0; item; item = json_array_get(list_, ++at_))

/* A member that is null or absent reads as false, 0 or "". */
bool dfp_has(const json_t *object, const char *key);
bool dfp_get_flag(const json_t *object, const char *key);
int64_t dfp_get_integer(const json_t *object, const char *key);
double dfp_get_number(const json_t *object, const char *key);
const char *dfp_get_text(const json_t *object, const char *key);

static inline double dfp_share(int64_t part, int64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* For a sentence: "82 %", "0.4 %". It never rounds to all or nothing. */
struct dfp_short_text dfp_percent_text(double share);
/* An amount in a series' unit: "1,204", "3.20 ms", "12.3 KB". */
struct dfp_short_text dfp_amount_text(double amount, const char *unit);
