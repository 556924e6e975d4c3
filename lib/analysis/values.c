#include "analysis/values.h"

bool dfp_has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

bool dfp_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

int64_t dfp_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double dfp_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *dfp_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
