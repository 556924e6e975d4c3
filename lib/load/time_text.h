/* A time as a user writes it after --from or --to. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <time.h>

enum dfp_time_kind {
    DFP_TIME_UNSET,
    DFP_TIME_OFFSET, /* from the start of the capture: "1.5s" */
    DFP_TIME_OF_DAY, /* on any day: "14:02:10" */
    DFP_TIME_DATED,  /* "2026-03-01T14:02:10Z" */
};

struct dfp_written_time {
    enum dfp_time_kind kind;
    uint64_t offset_ns;
    struct tm fields;     /* with tm_gmtoff, if it has a zone */
    bool has_zone;        /* else it is local time */
    int64_t fraction_ns;  /* of a second */
    int64_t precision_ns; /* the unit of its last field */
};

/* NULL is DFP_TIME_UNSET. */
bool dfp_parse_time(const char *text, struct dfp_written_time *time);

/* The seconds since midnight that it names. */
static inline int dfp_clock_reading_s(const struct dfp_written_time *time)
{
    return (time->fields.tm_hour * 60 + time->fields.tm_min) * 60 + time->fields.tm_sec;
}

typedef DFP_ARRAY(int64_t) dfp_instants;

/* The Unix times, in order, that a time of day or a dated time can stand for: one for each day around the
 * range, two in the hour that is repeated when summer time ends, and none in the hour that is skipped. */
dfp_instants dfp_instants_of(const struct dfp_written_time *time, int64_t from_unix_ns, int64_t to_unix_ns);
