#include "load/time_text.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MINUTE_S = 60, DAY_S = 86400, FIRST_YEAR = 1970, LAST_YEAR = 2115, TM_YEAR_BASE = 1900 };

static const struct layout {
    const char *format;
    enum dfp_time_kind kind;
    int precision_s;
} layouts[] = {
    {"%Y-%m-%dT%H:%M:%S", DFP_TIME_DATED, 1},
    {"%Y-%m-%d %H:%M:%S", DFP_TIME_DATED, 1},
    {"%Y%m%dT%H%M%S", DFP_TIME_DATED, 1},
    {"%Y-%m-%dT%H:%M", DFP_TIME_DATED, MINUTE_S},
    {"%Y-%m-%d %H:%M", DFP_TIME_DATED, MINUTE_S},
    {"%Y-%m-%d", DFP_TIME_DATED, DAY_S},
    {"%H:%M:%S", DFP_TIME_OF_DAY, 1},
    {"%H:%M", DFP_TIME_OF_DAY, MINUTE_S},
};

/* Logs write a comma as often as a point. */
static const char *parse_fraction(const char *text, struct dfp_written_time *time)
{
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
        return text;
    for (text++; isdigit((unsigned char)*text); text++) {
        time->fraction_ns += (*text - '0') * (time->precision_ns / 10);
        time->precision_ns = DFP_MAX(time->precision_ns / 10, 1);
    }
    return text;
}

static bool parse_zone(const char *text, struct dfp_written_time *time)
{
    struct tm zone = {0};

    text += *text == ' ';
    time->has_zone = *text;
    if (!*text || !strcmp(text, "UTC"))
        return true;
    text = strptime(text, "%z", &zone);
    time->fields.tm_gmtoff = zone.tm_gmtoff;
    return text && !*text;
}

/* strptime lets 30 February pass. */
static bool is_a_date(const struct tm *fields)
{
    struct tm noon = {
        .tm_year = fields->tm_year, .tm_mon = fields->tm_mon, .tm_mday = fields->tm_mday, .tm_hour = 12};

    return fields->tm_year >= FIRST_YEAR - TM_YEAR_BASE && fields->tm_year <= LAST_YEAR - TM_YEAR_BASE &&
           timegm(&noon) >= 0 && noon.tm_mday == fields->tm_mday;
}

bool dfp_parse_time(const char *text, struct dfp_written_time *time)
{
    *time = (struct dfp_written_time){.kind = text ? DFP_TIME_OFFSET : DFP_TIME_UNSET};
    if (!text || dfp_parse_duration(text, &time->offset_ns))
        return true;
    for (const struct layout *layout = layouts; layout < layouts + DFP_COUNT(layouts); layout++) {
        *time = (struct dfp_written_time){.kind = layout->kind,
                                          .precision_ns = layout->precision_s * (int64_t)DFP_SECOND};
        const char *rest = strptime(text, layout->format, &time->fields);
        if (rest && parse_zone(layout->precision_s == 1 ? parse_fraction(rest, time) : rest, time))
            return layout->kind != DFP_TIME_DATED || is_a_date(&time->fields);
    }
    return false;
}

/* `as_utc_s` is what the clock showed, read as if it were UTC. A local time is tried with the zone's offsets
 * of the day before and the day after, and stands wherever the zone then had that offset. */
static void add_instants(dfp_instants *instants, const struct dfp_written_time *time, time_t as_utc_s)
{
    for (int days = -1; days <= 1; days += 2) {
        struct tm near = time->fields, then = time->fields;
        if (!time->has_zone)
            localtime_r(&(time_t){as_utc_s + (time_t)days * DAY_S}, &near);
        time_t unix_s = as_utc_s - near.tm_gmtoff;
        if (!time->has_zone)
            localtime_r(&unix_s, &then);
        int64_t unix_ns = unix_s * (int64_t)DFP_SECOND + time->fraction_ns;
        if (then.tm_gmtoff == near.tm_gmtoff && (!instants->len || *dfp_last(instants) < unix_ns))
            dfp_push(instants, unix_ns);
    }
}

dfp_instants dfp_instants_of(const struct dfp_written_time *time, int64_t from_unix_ns, int64_t to_unix_ns)
{
    const int64_t day_ns = DAY_S * (int64_t)DFP_SECOND, last_day = (LAST_YEAR + 1 - FIRST_YEAR) * 365L;
    struct tm fields = time->fields;
    dfp_instants instants = {0};

    if (time->kind == DFP_TIME_DATED) {
        add_instants(&instants, time, timegm(&fields));
        return instants;
    }
    for (int64_t day = DFP_MAX(from_unix_ns / day_ns - 2, 0);
         day <= DFP_MIN(to_unix_ns / day_ns + 2, last_day); day++)
        add_instants(&instants, time, day * DAY_S + dfp_clock_reading_s(time));
    return instants;
}
