/* Finds a frame whose base register is unknown, as RBP is in a blocked thread until a callee has saved it. */
#pragma once

#include "unwind/cfi.h"

struct dfp_blind_frame {
    const struct dfp_space *space;
    const struct dfp_snapshot *snapshot;
    struct dfp_location location;
    struct dfp_rule rule; /* of kind DFP_RULE_OFFSETS */
    uint64_t rsp;
    /* Whether the walk reaches the root if this is the CFA. Replaces *callers with the return addresses. */
    bool (*try_cfa)(const struct dfp_blind_frame *frame, uint64_t cfa, dfp_u64_array *callers);
    void *context;
};

/* DFP_STEPPED with the frame's CFA, or why not. */
int dfp_blind_find_cfa(struct dfp_cfi *cfi, const struct dfp_blind_frame *frame, uint64_t *cfa);
