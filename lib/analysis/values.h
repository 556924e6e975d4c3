/* To be removed with its last user: reading JSON back by key. */
#pragma once

#include "render/json/values.h"

#define dfp_json_each(item, array)                                                                           \
    for (json_t *list_ = (array), *item = json_array_get(list_, 0); list_; list_ = NULL)                     \
        for (size_t at_ = 0; item; item = json_array_get(list_, ++at_))

/* A member that is null or absent reads as false, 0 or "". */
bool dfp_has(const json_t *object, const char *key);
bool dfp_get_flag(const json_t *object, const char *key);
int64_t dfp_get_integer(const json_t *object, const char *key);
double dfp_get_number(const json_t *object, const char *key);
const char *dfp_get_text(const json_t *object, const char *key);
