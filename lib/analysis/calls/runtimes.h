/* Runtimes that generate code, and the flags with which each one names it. */
#pragma once

#include "profile/profile.h"

struct dfp_runtime {
    const char *binaries;      /* by which it is known, as for dfp_name_is_one_of */
    const char *naming_remedy; /* for generated code with no names */
    const char
        *unwinding_remedy; /* for stacks that are cut in it; NULL when it always keeps frame pointers */
};

/* How the samples fare in generated code. */
struct dfp_generated_code {
    struct dfp_runtime runtime; /* that most of the affected stacks run through; or general advice */
    double unnamed_share; /* of the weight, with an unnamed frame of generated code anywhere in the stack */
    double cut_share;     /* with a stack that was cut at such code */
};

struct dfp_generated_code dfp_generated_code_of(const struct dfp_profile *profile);
