#include "render/json/values.h"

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
    return dfp_json_number(dfp_ratio(part, whole));
}

json_t *dfp_json_repaired(const char *text)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, text, strlen(text));
    json_t *value = json_string_nocheck(dfp_buffer_text(&valid));
    dfp_buffer_free(&valid);
    return value;
}

json_t *dfp_json_string(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

json_t *dfp_json_amount(int64_t amount)
{
    return dfp_json_if(amount != DFP_NO_AMOUNT, amount);
}

json_t *dfp_json_number(double figure)
{
    return isfinite(figure) ? json_real(figure) : json_null();
}

void dfp_json_print(FILE *out, const json_t *value)
{
    json_dumpf(value, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    fputc('\n', out);
}
