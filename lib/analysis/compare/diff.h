/* Two groups of runs, set against each other in absolute time. */
#pragma once

#include "analysis/compare/confidence.h"
#include "analysis/compare/runs.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

enum { DFP_MAX_CAUSES = 3, DFP_CAUSE_CALLERS = 3, DFP_LARGEST_CHANGES = 5 };

#define DFP_CAUSE_SHARE 0.1 /* the least part of a scope's change that a function must account for */

/* A function whose own samples within one scope changed. */
struct dfp_cause {
    uint32_t path, function;
    uint32_t node; /* the call of it that changed most */
    double before, after;
};

struct dfp_scope_change {
    uint32_t path;
    struct dfp_change total, own;
    struct dfp_change cpu;            /* with its phases'; only when the diff has_cpu */
    struct dfp_confidence confidence; /* in the verdict on `total` */
    struct dfp_scope_side {
        bool ran;
        double calls, mean_ns, rank_mean_ns; /* medians; the mean is over the runs that had it */
        int32_t slowest_rank;                /* in the median run, or -1 */
    } sides[DFP_SIDES];
    struct dfp_cause causes[DFP_MAX_CAUSES]; /* in it or below it; none when it is the same */
    uint32_t cause_count;
};

/* The bytes of a scope with its phases; path 0 is the whole run. */
struct dfp_heap_change {
    uint32_t path;
    struct dfp_change bytes;
    bool sure;
};

struct dfp_function_change {
    uint32_t name;
    struct dfp_change total, own;
};

typedef dfp_text_array dfp_sentences;

enum dfp_gate_result { DFP_GATE_NONE, DFP_GATE_PASSED, DFP_GATE_FAILED, DFP_GATE_UNDECIDED };

struct dfp_gate {
    enum dfp_gate_result result;
    double budget;   /* a share */
    uint32_t tested; /* scopes, or 1 for the sampled total of profiles that have none */
    bool strict;     /* what is inconclusive fails */
    dfp_u32_array over, noisy,
        inconclusive;       /* indices in the diff's heap if it has one, else in its scopes */
    dfp_sentences reasons;  /* why it failed, or cannot decide */
    uint32_t excesses;      /* how many of those, which come first, are about what is surely over */
    dfp_sentences warnings; /* what a pass does not prove */
};

/* Whether the comparison as a whole can be acted on. */
struct dfp_conclusion {
    bool sure;
    const char *reason;
    uint32_t runs_needed; /* on each side; 0 when sure, or when more runs would not help */
};

struct dfp_diff {
    struct dfp_arena *arena;
    const struct dfp_runs *set;
    struct dfp_diff_side {
        const struct dfp_run *runs;
        uint32_t count;
    } sides[DFP_SIDES];
    const char *unit; /* of sampled figures; NULL when they cannot be compared */
    bool has_wall, has_cpu, samples_are_cpu;
    struct dfp_change wall, sampled, cpu;
    struct dfp_confidence wall_confidence, sampled_confidence;
    struct dfp_circumstances circumstances;
    double longest_ns;                         /* of the base's scopes */
    DFP_ARRAY(struct dfp_scope_change) scopes; /* both by the size of the change in total */
    DFP_ARRAY(struct dfp_function_change) functions;
    DFP_ARRAY(struct dfp_heap_change) heap; /* only for a weight of the heap; the whole run is first */
    dfp_sentences notes;                    /* how the runs differ, and what is wrong with them */
    const char *caveat;                     /* that the noise is only assumed; or NULL */
    struct dfp_conclusion conclusion;
    struct dfp_gate gate;
};

/* The set's first `base_count` runs are the base, and the others are new. *diff is initialised whatever the
 * result, lives in the arena, and borrows the set. */
int dfp_diff_init(struct dfp_diff *diff, struct dfp_arena *arena, const struct dfp_runs *set,
                  uint32_t base_count, struct dfp_error *err);

/* Fills diff->gate. `budget` is a share: 0.05 for 5 %. */
void dfp_diff_gate(struct dfp_diff *diff, double budget, bool strict);

/* Replace *rows with the indices of the largest changes in own time: growth for +1, and shrinkage for -1. */
void dfp_diff_largest_scopes(const struct dfp_diff *diff, int direction, dfp_u32_array *rows);
void dfp_diff_largest_functions(const struct dfp_diff *diff, int direction, dfp_u32_array *rows);

/* The indices of the functions that are worth a row: changes before noise, and own time before totals. */
dfp_u32_array dfp_diff_ranked_functions(const struct dfp_diff *diff);
/* Whether a scope's verdict is inconclusive, and could matter. */
bool dfp_diff_is_in_doubt(const struct dfp_diff *diff, const struct dfp_scope_change *row);

/* What casts doubt on the sum of the samples, other than its own noise, casts it on each function's change.
 */
static inline bool dfp_diff_doubts_functions(const struct dfp_diff *diff)
{
    return diff->unit && !diff->sampled_confidence.sure && diff->sampled_confidence.doubt != DFP_DOUBT_NOISE;
}

/* The steps of dfp_diff_init() that have files of their own. */
void dfp_diff_add_confidence(struct dfp_diff *diff, struct dfp_judge *judge);
void dfp_diff_conclude(struct dfp_diff *diff);
void dfp_diff_compare_heap(struct dfp_diff *diff, struct dfp_judge *judge);
void dfp_diff_gate_heap(struct dfp_diff *diff);
struct dfp_conclusion dfp_diff_heap_conclusion(const struct dfp_diff *diff);
void dfp_diff_find_causes(struct dfp_diff *diff);
/* It fails when the sides have nothing that can be compared. */
int dfp_diff_add_notes(struct dfp_diff *diff, struct dfp_error *err);
/* Appends what would mislead a reader of this run. Gives how many of these, which come first, make its times
 * too low to gate on. */
uint32_t dfp_run_flaws(struct dfp_arena *arena, const struct dfp_run *run, dfp_sentences *sentences);

/* A setting whose difference between runs is pointed out. */
struct dfp_run_setting {
    const char *label, *value; /* the value is NULL where the run does not say */
};

typedef DFP_ARRAY(struct dfp_run_setting) dfp_run_settings;
dfp_run_settings dfp_run_settings_of(struct dfp_arena *arena, const struct dfp_runs *set,
                                     const struct dfp_run *run);

#define dfp_add_sentence(arena, sentences, ...)                                                              \
    dfp_add(arena, sentences, dfp_arena_format(arena, __VA_ARGS__))

/* "query/parse". */
static inline const char *dfp_diff_path(const struct dfp_diff *diff, uint32_t path)
{
    return dfp_arena_adopt(diff->arena, dfp_runs_path_text(diff->set, path));
}
