/* What the page can say of a single call: how its time splits, what the program noted about it, and why it
 * was slow. Where there is no room for the notes or ledgers of all, the calls that stand out most have them.
 */
#pragma once

#include "analysis/report/timeline.h"
#include "analysis/scopes/ledger.h"

struct dfp_call_facts {
    const struct dfp_time_split *split; /* with its phases'; NULL without waits */
    const struct dfp_ledger *ledger;    /* NULL when there was no room */
    bool notes_left_out;                /* there was no room for its result, tags and counters */
};

struct dfp_page_facts {
    struct dfp_call_facts *calls; /* as in the timeline; a visit's are zero */
    uint32_t without_ledger, without_notes;
};

/* The result lives in the arena. */
struct dfp_page_facts dfp_page_facts_of(struct dfp_arena *arena, const struct dfp_model *model,
                                        const struct dfp_page_timeline *timeline);
