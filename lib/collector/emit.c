#include "collector/collector.h"

#include <stdarg.h>
#include <stdio.h>

enum { NAME_BYTES_LIMIT = 64 << 20, NAME_COST = 64, NOTICE_LIMIT = 1000 };

#define FORMAT(text, format)                                                                                 \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        vsnprintf(text, sizeof text, format, arguments);                                                     \
        va_end(arguments);                                                                                   \
    } while (0)

uint32_t dfp_emit_text(struct dfp_collector *c, const char *text)
{
    size_t len = strlen(text);
    uint32_t known = c->texts.entries.len, id = dfp_intern(&c->texts, text, len);

    if (id > known)
        memcpy(dfp_emit(c, DFP_JOB_TEXT, 0, len + 1)->payload, text, len + 1);
    return id;
}

uint32_t dfp_emit_name(struct dfp_collector *c, const char *text)
{
    size_t len = strlen(text);
    uint32_t id = dfp_intern_find(&c->texts, text, len);

    if (id || !len)
        return id;
    if (c->name_bytes < NAME_BYTES_LIMIT) {
        c->name_bytes += len + NAME_COST;
        return dfp_emit_text(c, text);
    }
    dfp_warn(
        c,
        "the capture has reached its limit of 64 MB of distinct names, so later ones are '(too many names)'; "
        "put what varies in a tag's value");
    return dfp_emit_text(c, "(too many names)");
}

void dfp_emit_locations(struct dfp_collector *c)
{
    for (; c->locations_sent < dfp_unwinder_locations(c->unwinder); c->locations_sent++)
        dfp_emit_value(c, DFP_JOB_LOCATION, 0, dfp_unwinder_location(c->unwinder, c->locations_sent + 1));
}

uint32_t dfp_emit_series(struct dfp_collector *c, const char *name, const char *unit, uint64_t period_ns,
                         uint32_t flags)
{
    struct dfp_series series = {.name = dfp_emit_text(c, name), .flags = flags, .period_ns = period_ns};

    series.unit = dfp_emit_text(c, unit);
    dfp_emit_value(c, DFP_JOB_SERIES, 0, series);
    return c->series_count++;
}

void dfp_emit_meta(struct dfp_collector *c, dfp_outputs outputs, const char *key, const char *format, ...)
{
    char value[8192];
    struct dfp_meta meta = {.key = dfp_emit_text(c, key)};

    FORMAT(value, format);
    meta.value = dfp_emit_text(c, value);
    if (meta.value)
        dfp_emit_value(c, DFP_JOB_META, outputs, meta);
}

/* The counts behind them stay exact when there are too many to list. */
void dfp_emit_notice(struct dfp_collector *c, uint64_t start_ns, uint64_t end_ns, const char *format, ...)
{
    char text[1024];

    FORMAT(text, format);
    if (c->open && c->notice_count++ < NOTICE_LIMIT)
        dfp_emit_value(c, DFP_JOB_NOTICE, c->open,
                       (struct dfp_notice){start_ns, DFP_MAX(start_ns, end_ns), dfp_emit_text(c, text)});
}

void dfp_warn(struct dfp_collector *c, const char *format, ...)
{
    char text[1024];

    FORMAT(text, format);
    if (dfp_intern_find(&c->texts, text, strlen(text)) || c->warnings.len > 16 * sizeof text)
        return;
    dfp_emit_value(c, DFP_JOB_NOTICE, 0, (struct dfp_notice){.text = dfp_emit_text(c, text)});
    dfp_buffer_printf(&c->warnings, "%s\n", text);
}

void dfp_send_jobs(struct dfp_collector *c)
{
    c->unflushed_bytes += c->jobs.filling.len;
    dfp_jobs_send(&c->jobs, &dfp_control(c)->heartbeat);
}
