/* Holds what the user has asked for against a program's files, before anything is started or attached to. */
#pragma once

#include "probes/program.h"

enum { DFP_DEBUG_REGISTERS = 4 };

struct dfp_probe_check {
    const struct dfp_probe_specs *specs;
    struct dfp_program *program;
    bool by_uprobes, launches;
    struct dfp_arena *arena;
    dfp_text_array warnings; /* in the arena */
    bool needs_trap_library;
};

int dfp_check_probes(struct dfp_probe_check *check, struct dfp_error *err);
