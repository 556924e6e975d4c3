/* What a hit must copy for its site's tags, and the tags' values from what it has copied. */
#pragma once

#include "collector/probes/sites.h"
#include "sampler/event.h"

typedef char dfp_tag_text[DFP_PROBE_TEXT_BYTES + 1];

uint32_t dfp_site_stack_bytes(const struct dfp_probe_site *site);
/* For a breakpoint's signal; 0 when the site reads no text. */
uint64_t dfp_site_trap_requests(const struct dfp_probe_site *site);
/* Appends what the site's uprobe is to fetch, and notes in its tags where that will be. */
void dfp_site_fetches(struct dfp_probe_site *site, struct dfp_buffer *fetches);

/* False when the hit does not hold the value. */
bool dfp_tag_value(const struct dfp_site_tag *tag, const struct dfp_event *hit, dfp_tag_text value);
/* The text that a hit on the courier has brought; false when its pointer was bad. */
bool dfp_courier_text(const struct dfp_snapshot *hit, dfp_tag_text value);
