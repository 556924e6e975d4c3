/* Whether a verdict can be trusted: a slower program is told from a slower machine, and "same" from "too
 * noisy to see". man 1 dfprof-diff states the rules. */
#pragma once

#include "analysis/compare/conditions.h"
#include "analysis/compare/noise.h"
#include "base/arena.h"

#define DFP_SAME_WITHIN 0.10 /* a sure "same" rules out any change larger than this */

/* What stands between a change and a sure verdict. */
enum dfp_doubt {
    DFP_DOUBT_NONE,
    DFP_DOUBT_NOISE,      /* the runs or calls vary too much */
    DFP_DOUBT_DELAY,      /* the time may have gone into waiting for a CPU */
    DFP_DOUBT_NEIGHBOURS, /* CPU time grew, as it does beside programs that share its caches and cores */
    DFP_DOUBT_DRIFT,      /* every phase moved alike, by as much as a machine's speed varies */
    DFP_DOUBT_MACHINE,    /* every phase moved alike, on another model of CPU */
    DFP_DOUBT_MASKED,     /* the base was held up, which could hide a slowdown */
    DFP_DOUBT_FLAW,       /* a run is not whole */
};

struct dfp_confidence {
    bool sure;
    enum dfp_doubt doubt; /* even when sure: what could account for the part that is not `proven_ns` */
    double proven_ns;     /* the part of the change's size that the machine cannot account for */
    bool by_cpu_time;     /* the durations were too noisy, and the CPU time gave the verdict */
    double cpu_share;     /* the change in CPU time, as a share of the base's; NAN when unknown */
    uint32_t runs_needed; /* on each side, to settle it; 0 when sure */
};

/* What holds for every figure of a comparison. */
struct dfp_circumstances {
    struct dfp_conditions sides[DFP_SIDES]; /* medians over the runs */
    uint32_t runs[DFP_SIDES];
    double cpu_ns[DFP_SIDES]; /* sampled, in all scopes; NAN when unknown */
    bool took_turns;          /* neither side was recorded wholly before the other */
    bool other_cpu_model;
    double common_change; /* the share by which every phase moved; NAN when they did not move alike */
    uint32_t phases;      /* those large enough to tell */
    const char *flaw;     /* a sentence, or NULL */
};

/* `cpu` is the change in the same scope's CPU time, or NULL. On a busy machine it can turn the verdict "same"
 * into "slower". */
struct dfp_confidence dfp_judge_confidence(const struct dfp_circumstances *circumstances,
                                           struct dfp_judge *judge, struct dfp_change *time,
                                           const struct dfp_change *cpu);
/* Makes a confidence inconclusive, for the reason in its `doubt`. */
void dfp_withdraw_confidence(const struct dfp_circumstances *circumstances,
                             struct dfp_confidence *confidence);

/* One or two sentences: why it is sure, or why not and what would settle it. */
const char *dfp_confidence_reason(struct dfp_arena *arena, const struct dfp_circumstances *circumstances,
                                  const struct dfp_change *change, const struct dfp_confidence *confidence);

static inline const char *dfp_confidence_name(bool sure)
{
    return sure ? "sure" : "inconclusive";
}
