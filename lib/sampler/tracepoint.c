#include "sampler/tracepoint.h"

#include "base/memory.h"
#include "sampler/proc.h"

#include <stdio.h>
#include <string.h>

/* A field's line is "field:char comm[16]; offset:8; size:16; signed:0;", with tabs. */
static const char *find_field(const char *format, const char *name)
{
    size_t len = strlen(name);

    for (const char *at = format; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && (at[len] == ';' || at[len] == '['))
            return at;
    return NULL;
}

static uint32_t number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? (uint32_t)strtoul(at + strlen(label), NULL, 10) : 0;
}

struct dfp_tracepoint dfp_tracepoint_find(const char *name, const char *const fields[DFP_TRACEPOINT_FIELDS])
{
    char format[4096];

    if (dfp_proc_read(format, sizeof format, "/sys/kernel/tracing/events/%s/format", name) <= 0)
        return (struct dfp_tracepoint){0};
    struct dfp_tracepoint point = {.id = number_after(format, "\nID:")};
    for (int i = 0; i < DFP_TRACEPOINT_FIELDS && fields[i]; i++) {
        const char *line = find_field(format, fields[i]);
        point.fields[i].offset = number_after(line, "offset:");
        point.fields[i].bytes = number_after(line, "size:");
        /* Where a kernel keeps text of any length, the field only points to it. */
        char pointer[64];
        snprintf(pointer, sizeof pointer, "__data_loc char[] %s;", fields[i]);
        if (!point.fields[i].bytes || strstr(format, pointer))
            return (struct dfp_tracepoint){0};
    }
    return point;
}

static void copy_field(const struct dfp_tracepoint *point, int field, const struct dfp_event *sample,
                       void *to, size_t room)
{
    size_t offset = point->fields[field].offset, bytes = DFP_MIN(point->fields[field].bytes, room);

    if (sample->sample.raw && offset + bytes <= sample->sample.raw_bytes)
        memcpy(to, sample->sample.raw + offset, bytes);
}

uint64_t dfp_tracepoint_number(const struct dfp_tracepoint *point, int field, const struct dfp_event *sample)
{
    uint64_t number = 0;

    copy_field(point, field, sample, &number, sizeof number);
    return number;
}

void dfp_tracepoint_text(const struct dfp_tracepoint *point, int field, const struct dfp_event *sample,
                         char text[DFP_TRACEPOINT_TEXT_BYTES])
{
    memset(text, 0, DFP_TRACEPOINT_TEXT_BYTES);
    copy_field(point, field, sample, text, DFP_TRACEPOINT_TEXT_BYTES - 1);
}
