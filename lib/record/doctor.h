/* What works on this machine. Each thing is tried as a capture would, and nothing is changed. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

#include <stdbool.h>

struct dfp_check {
    const char *name, *detail;
    const char *fix; /* NULL when it works, or when nothing that the user can run would help */
    bool works;
};

struct dfp_diagnosis {
    DFP_ARRAY(struct dfp_check) checks;
    bool can_record;
};

struct dfp_diagnosis dfp_diagnose(struct dfp_arena *arena);
