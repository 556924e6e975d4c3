#include "collector/write/emitter.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES_LIMIT = 64 << 20, NAME_COST = 64, NOTICE_LIMIT = 1000, LISTED_WARNING_BYTES = 1024 };

#define FORMAT(text, format)                                                                                 \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        vsnprintf(text, sizeof text, format, arguments);                                                     \
        va_end(arguments);                                                                                   \
    } while (0)

void dfp_emitter_init(struct dfp_emitter *e)
{
    *e = (struct dfp_emitter){0};
    dfp_jobs_init(&e->jobs);
}

void dfp_emitter_deinit(struct dfp_emitter *e)
{
    dfp_interner_free(&e->texts);
    dfp_map_free(&e->labels);
    dfp_buffer_free(&e->warnings);
    dfp_jobs_deinit(&e->jobs);
}

uint32_t dfp_emit_text(struct dfp_emitter *e, const char *text)
{
    size_t len = strlen(text);
    uint32_t known = e->texts.entries.len, id = dfp_intern(&e->texts, text, len);

    if (id > known)
        memcpy(dfp_emit(e, DFP_JOB_TEXT, 0, len + 1)->payload, text, len + 1);
    return id;
}

uint32_t dfp_emit_name(struct dfp_emitter *e, const char *text)
{
    size_t len = strlen(text);
    uint32_t id = dfp_intern_find(&e->texts, text, len);

    if (id || !len)
        return id;
    if (e->name_bytes < NAME_BYTES_LIMIT) {
        e->name_bytes += len + NAME_COST;
        return dfp_emit_text(e, text);
    }
    dfp_warn(
        e,
        "the capture has reached its limit of 64 MB of distinct names, so later ones are '(too many names)'; "
        "put what varies in a tag's value");
    return dfp_emit_text(e, "(too many names)");
}

static uint32_t emit_label(struct dfp_emitter *e, uint32_t parent, uint32_t key, uint32_t text,
                           uint32_t number)
{
    uint32_t *id = dfp_map_slot(&e->labels, (uint64_t)parent << 32 | key, (uint64_t)number << 32 | text);

    if (!*id) {
        *id = (uint32_t)e->labels.len;
        dfp_emit_value(e, DFP_JOB_LABEL, 0, (struct dfp_label){number, parent, key, text, 0});
    }
    return *id;
}

uint32_t dfp_emit_label(struct dfp_emitter *e, uint32_t parent, uint32_t key, uint32_t text)
{
    return text ? emit_label(e, parent, key, text, 0) : parent;
}

uint32_t dfp_emit_number_label(struct dfp_emitter *e, uint32_t parent, uint32_t key, uint32_t number)
{
    return emit_label(e, parent, key, 0, number);
}

uint32_t dfp_emit_series(struct dfp_emitter *e, const char *name, const char *unit, uint64_t period_ns,
                         uint32_t flags)
{
    struct dfp_series series = {.name = dfp_emit_text(e, name), .flags = flags, .period_ns = period_ns};

    series.unit = dfp_emit_text(e, unit);
    dfp_emit_value(e, DFP_JOB_SERIES, 0, series);
    return e->series_count++;
}

uint32_t dfp_emit_weight(struct dfp_emitter *e, enum dfp_weight_id id, uint64_t period_ns, uint32_t flags)
{
    return dfp_emit_series(e, dfp_weights[id].name, dfp_weights[id].unit, period_ns,
                           dfp_weights[id].flags | flags);
}

void dfp_emit_meta(struct dfp_emitter *e, dfp_outputs outputs, const char *key, const char *format, ...)
{
    char value[8192];
    struct dfp_meta meta = {.key = dfp_emit_text(e, key)};

    FORMAT(value, format);
    meta.value = dfp_emit_text(e, value);
    if (meta.value)
        dfp_emit_value(e, DFP_JOB_META, outputs, meta);
}

/* The counts behind them stay exact when there are too many to list. */
void dfp_emit_notice(struct dfp_emitter *e, dfp_outputs outputs, uint64_t start_ns, uint64_t end_ns,
                     const char *format, ...)
{
    char text[1024];

    FORMAT(text, format);
    if (outputs && e->notice_count++ < NOTICE_LIMIT)
        dfp_emit_value(e, DFP_JOB_NOTICE, outputs,
                       (struct dfp_notice){start_ns, DFP_MAX(start_ns, end_ns), dfp_emit_text(e, text)});
}

void dfp_warn(struct dfp_emitter *e, const char *format, ...)
{
    char text[1024];

    FORMAT(text, format);
    if (dfp_intern_find(&e->texts, text, strlen(text)) || e->warnings.len > 16 * sizeof text)
        return;
    dfp_emit_value(e, DFP_JOB_NOTICE, 0, (struct dfp_notice){.text = dfp_emit_text(e, text)});
    dfp_buffer_printf(&e->warnings, "%s\n", text);
}

void dfp_warn_once(struct dfp_emitter *e, dfp_outputs outputs, uint64_t time_ns, const char *text)
{
    dfp_emit_notice(e, outputs, time_ns, time_ns, "%s", text);
    if (e->warnings.len < LISTED_WARNING_BYTES)
        dfp_buffer_printf(&e->warnings, "%s\n", text);
    else
        e->unlisted_warnings++;
}

void dfp_take_warnings(struct dfp_emitter *e, char *message, size_t room)
{
    if (e->unlisted_warnings)
        dfp_buffer_printf(&e->warnings,
                          "%u more warnings about the files are not listed; see 'dfprof info'\n",
                          e->unlisted_warnings);
    e->unlisted_warnings = 0;

    const char *text = dfp_buffer_text(&e->warnings),
               *end = memrchr(text, '\n', DFP_MIN(e->warnings.len, room - 1));
    size_t len = end ? (size_t)(end + 1 - text) : e->warnings.len;
    snprintf(message, room, "%.*s", (int)len, text);
    memmove(e->warnings.data, e->warnings.data + len, e->warnings.len -= len);
}

void dfp_send_jobs(struct dfp_emitter *e)
{
    e->unflushed_bytes += e->jobs.filling.len;
    dfp_jobs_send(&e->jobs);
}
