#include "analysis/values.h"

#include <math.h>
#include <string.h>

json_t *dfp_json_text(const struct dfp_profile *profile, uint32_t text)
{
    return text ? json_string_nocheck(dfp_text(profile, text)) : json_null();
}

json_t *dfp_json_if(bool known, int64_t figure)
{
    return known ? json_integer(figure) : json_null();
}

json_t *dfp_json_id(uint32_t id)
{
    return dfp_json_if(id, id);
}

json_t *dfp_json_measured(int64_t figure)
{
    return dfp_json_if(figure >= 0, figure);
}

json_t *dfp_json_ratio(double part, double whole)
{
    return whole > 0 ? json_real(round(part / whole * 1e6) / 1e6) : json_null();
}

json_t *dfp_json_take(char *text)
{
    json_t *value = json_string_nocheck(text);

    free(text);
    return value;
}

json_t *dfp_json_repaired(const char *text)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, text, strlen(text));
    json_t *value = json_string_nocheck(dfp_buffer_text(&valid));
    dfp_buffer_free(&valid);
    return value;
}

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

struct dfp_short_text dfp_percent_text(double share)
{
    struct dfp_short_text out;
    double percent = share * 100;

    if (percent > 0 && percent < 0.05)
        return (struct dfp_short_text){"under 0.1 %"};
    if (percent >= 99.95 && percent < 100)
        return (struct dfp_short_text){"over 99.9 %"};
    bool near_an_end = (percent > 0 && percent < 0.95) || (percent >= 99.5 && percent < 100);
    snprintf(out.text, sizeof out.text, "%.*f %%", near_an_end, percent);
    return out;
}

struct dfp_short_text dfp_amount_text(double amount, const char *unit)
{
    static const struct {
        const char *unit;
        double ns;
    } times[] = {{"nanoseconds", 1}, {"microseconds", 1e3}, {"milliseconds", 1e6}, {"seconds", 1e9}};

    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        if (!strcmp(unit, times[i].unit))
            return dfp_duration_text(amount * times[i].ns);
    if (!strcmp(unit, "bytes") && amount >= 0 && amount < 0x1p63)
        return dfp_size_text((uint64_t)amount);
    return dfp_count_text(fabs(amount) < 0x1p63 ? llround(amount) : amount < 0 ? INT64_MIN : INT64_MAX);
}
