/* What the user asks to be measured from outside: --operation, --phase and --probe-tag. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

enum {
    DFP_PROBE_SPEC_LIMIT = 32,
    DFP_PROBE_TAG_LIMIT = 4,
    DFP_PROBE_ARGUMENT_LIMIT = 12,
    DFP_PROBE_TEXT_BYTES = 256
};

/* A place in the code: a function's entry, or a static probe. */
struct dfp_point {
    const char *text;             /* as it was written; NULL for no point */
    const char *function;         /* NULL for a static probe */
    const char *provider, *probe; /* of a static probe */
    const char *library;          /* NULL for any file */
};

struct dfp_probe_tag {
    const char *key;
    uint32_t argument;
    bool is_text;
};

struct dfp_probe_spec {
    const char *name;
    bool is_phase;
    struct dfp_point begin, end; /* with no end, the scope lasts until the function at `begin` returns */
    struct dfp_probe_tag tags[DFP_PROBE_TAG_LIMIT];
    uint32_t tag_count;
};

struct dfp_probe_specs {
    struct dfp_arena arena;
    struct dfp_probe_spec items[DFP_PROBE_SPEC_LIMIT];
    uint32_t len;
};

/* Each list has an item on a line, and may be NULL. The specs are to be freed either way. */
int dfp_probe_specs_parse(struct dfp_probe_specs *specs, const char *operations, const char *phases,
                          const char *tags, struct dfp_error *err);
void dfp_probe_specs_free(struct dfp_probe_specs *specs);

bool dfp_probe_spec_reads_text(const struct dfp_probe_spec *spec);
/* Whether a point may be in the file at this path. */
bool dfp_point_allows_file(const struct dfp_point *point, const char *path);
