/* Named stretches of time, in any order, to scopes that nest by containment. */
#pragma once

#include "formats/read/json.h"

/* A run of rows in dfp_spans.tags. */
struct dfp_span_tags {
    uint32_t first, end;
};

struct dfp_span {
    uint64_t start_ns, end_ns;
    uint32_t track; /* spans nest only within one; a thread's own track is its row */
    uint32_t thread;
    uint32_t name;  /* text */
    uint32_t frame; /* 0 when it is known by its name alone */
    uint32_t flags; /* the scope's; one that is DFP_SCOPE_OPEN lasts to the end of the capture */
    struct dfp_span_tags tags[2]; /* from its beginning and its end */
};

struct dfp_spans {
    DFP_ARRAY(struct dfp_span) spans;
    DFP_ARRAY(struct dfp_tag) tags; /* with no scope yet */
    /* With a unit, each span's self time is also a sample of this series, and its stack is the spans around
     * it. Detached spans are left out. */
    const char *series, *unit;
};

/* Makes tags of an object's scalar members. */
struct dfp_span_tags dfp_spans_add_tags(struct dfp_reader *in, struct dfp_spans *spans,
                                        const struct dfp_json *object);

/* A track of its own, apart from every thread's. */
#define DFP_SIDE_TRACK(number) ((uint32_t)(number) | UINT32_C(1) << 31)

/* Adds the scopes, gives each timed sample so far the innermost one on its thread, and frees the spans. */
void dfp_spans_finish(struct dfp_reader *in, struct dfp_spans *spans);

/* A beginning or an end, which dfp_spans_pair matches within its track. */
struct dfp_span_edge {
    struct dfp_span span; /* with start_ns as its time */
    uint32_t order;
    bool ends;
};

typedef DFP_ARRAY(struct dfp_span_edge) dfp_span_edges;

/* Sorts the edges by time, adds their spans, and frees them. */
void dfp_spans_pair(struct dfp_reader *in, dfp_span_edges *edges, struct dfp_spans *spans);
