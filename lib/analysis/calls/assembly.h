/* Instruction profiles: a function's machine code between its source lines, with the weight on each
 * instruction. */
#pragma once

#include "analysis/calls/functions.h"
#include "analysis/calls/source_text.h"
#include "profile/machine_code.h"

struct dfp_assembly_row {
    struct dfp_instruction instruction;
    /* Self is of the samples taken at the instruction, whichever inlined function it comes from. Total adds
     * what it calls. */
    int64_t self, total;
    bool follows_gap;   /* instructions before it are left out */
    bool starts_line;   /* it has a line, and the one before it has another */
    const char *source; /* that line's text; NULL when it cannot be had */
};

struct dfp_assembly {
    struct dfp_function_row row;
    DFP_ARRAY(struct dfp_assembly_row) rows;
    uint64_t hottest;    /* the address with the largest total */
    const char *problem; /* a sentence, or NULL */
};

struct dfp_assemblies {
    DFP_ARRAY(struct dfp_assembly) functions;
    int64_t count; /* of the functions that match */
};

/* For up to `limit` functions that match the name; 0 is no limit. Gives NULL, with *err set, when none does
 * or has instructions that can be read. */
const struct dfp_assemblies *dfp_assemblies_of(struct dfp_arena *arena, const struct dfp_profile *profile,
                                               const char *name, uint64_t limit, struct dfp_code_reader *code,
                                               dfp_source_reader *read_source, struct dfp_error *err);
/* For the `limit` functions with the most self weight, among those that come from a binary. */
const struct dfp_assemblies *dfp_hottest_assemblies(struct dfp_arena *arena,
                                                    const struct dfp_profile *profile, uint64_t limit,
                                                    struct dfp_code_reader *code,
                                                    dfp_source_reader *read_source);
