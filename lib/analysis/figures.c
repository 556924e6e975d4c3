#include "analysis/figures.h"

#include "profile/series.h"

#include <string.h>

struct dfp_short_text dfp_percent_text(double share)
{
    struct dfp_short_text out;
    double percent = isnan(share) ? 0 : share * 100;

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
    if (dfp_unit_ns(unit))
        return dfp_duration_text(amount * (double)dfp_unit_ns(unit));
    if (!strcmp(unit, DFP_UNIT_BYTES) && amount >= 0 && amount < 0x1p63)
        return dfp_size_text((uint64_t)amount);
    return dfp_count_text(fabs(amount) < 0x1p63 ? llround(amount) : amount < 0 ? INT64_MIN : INT64_MAX);
}

struct dfp_counted dfp_counted(int64_t count, const char *noun)
{
    struct dfp_counted out;

    snprintf(out.text, sizeof out.text, "%s %s%s", dfp_count_text(count).text, noun, count == 1 ? "" : "s");
    return out;
}

int64_t dfp_amount_named(const dfp_named_amounts *amounts, const char *name)
{
    dfp_each (named, amounts)
        if (!strcmp(named->name, name))
            return named->amount;
    return DFP_NO_AMOUNT;
}
