/* Picks some of the CPU samples, where that is enough to choose what to show. */
#pragma once

#include "analysis/scopes/rollup.h"

struct dfp_thinning {
    const struct dfp_series *series;
    uint64_t total, stride; /* in weight; a stride of 0 picks every sample */
    uint64_t from;          /* the weight before the next stride */
    uint64_t passed;        /* the weight before `index` */
    uint32_t index;
};

/* For at most `most` picks. The rollup must have CPU samples. */
struct dfp_thinning dfp_thinning_of(const struct dfp_rollup *rollup, uint32_t most);
/* NULL after the last. Picks are in proportion to weight, so each counts as *weight and not as its own. */
const struct dfp_sample *dfp_next_pick(struct dfp_thinning *thinning, int64_t *weight);
