#include "collector/probes/tags.h"

#include "base/memory.h"
#include "probes/text_trap.h"
#include "probes/triggers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_STACK_BYTES = 2048,
    MOST_RAW_BYTES = 1920, /* older kernels drop a hit of over 2 KB */
};

uint32_t dfp_site_stack_bytes(const struct dfp_probe_site *site)
{
    dfp_each (tag, &site->tags)
        if (tag->argument.place == DFP_ARGUMENT_STACK &&
            (uint64_t)tag->argument.offset > DFP_HIT_STACK_BYTES - 8)
            return MOST_STACK_BYTES;
    return DFP_HIT_STACK_BYTES;
}

uint64_t dfp_site_trap_requests(const struct dfp_probe_site *site)
{
    uint64_t requests = 0;

    dfp_each (tag, &site->tags) {
        uint32_t request = tag->tag->is_text ? dfp_trap_request(&tag->argument) : 0;
        if (request && request != (uint32_t)requests && !(requests >> 32))
            requests = requests << 32 | request;
    }
    return requests;
}

/* Text is fetched as an array of fixed size. As a string, a long one would cost the whole hit. */
void dfp_site_fetches(struct dfp_probe_site *site, struct dfp_buffer *fetches)
{
    uint32_t offset = DFP_UPROBE_VALUES_OFFSET;

    dfp_each (tag, &site->tags) {
        bool is_text = tag->tag->is_text;
        uint32_t bytes = is_text ? DFP_PROBE_TEXT_BYTES : tag->argument.bytes;
        if (!tag->argument.place || (!is_text && tag->argument.place <= DFP_ARGUMENT_REGISTER) ||
            offset + bytes > MOST_RAW_BYTES)
            continue;
        dfp_buffer_printf(fetches, " %s", is_text ? "+0(" : "");
        dfp_argument_describe(&tag->argument, fetches);
        dfp_buffer_printf(fetches, is_text ? "):x64[%u]" : ":u%u", is_text ? bytes / 8 : bytes * 8);
        tag->raw_offset = offset;
        offset += bytes;
    }
}

static void copy_text(const uint8_t *bytes, size_t len, dfp_tag_text value)
{
    snprintf(value, sizeof(dfp_tag_text), "%.*s", (int)DFP_MIN(len, DFP_PROBE_TEXT_BYTES),
             (const char *)bytes);
}

bool dfp_tag_value(const struct dfp_site_tag *tag, const struct dfp_event *hit, dfp_tag_text value)
{
    size_t bytes = tag->tag->is_text ? DFP_PROBE_TEXT_BYTES : tag->argument.bytes;
    const uint8_t *fetched = tag->raw_offset && tag->raw_offset + bytes <= hit->sample.raw_bytes
                                 ? hit->sample.raw + tag->raw_offset
                                 : NULL;
    uint64_t word = 0;

    if (tag->tag->is_text) { /* the kernel gives zeros for a bad pointer */
        if (fetched)
            copy_text(fetched, bytes, value);
        return fetched && *value;
    }
    if (fetched)
        memcpy(&word, fetched, bytes);
    else if (!dfp_argument_read(&tag->argument, hit->sample.user, &word))
        return false;
    word = dfp_argument_narrow(&tag->argument, word);
    snprintf(value, sizeof(dfp_tag_text), tag->argument.is_signed ? "%" PRId64 : "%" PRIu64, word);
    return true;
}

/* A copy that stops early and short of a NUL has run into a page that was not in memory. */
bool dfp_courier_text(const struct dfp_snapshot *hit, dfp_tag_text value)
{
    if (!hit->stack_bytes ||
        (hit->stack_bytes < DFP_PROBE_TEXT_BYTES && !memchr(hit->stack, 0, hit->stack_bytes)))
        return false;
    copy_text(hit->stack, hit->stack_bytes, value);
    return true;
}
