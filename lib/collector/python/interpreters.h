/* Finds out which binaries are CPython, and which processes run one. It looks only at binaries that a stack
 * has gone through, each once, so a capture of native programs pays nothing for each sample. */
#pragma once

#include "collector/samples/stacks.h"
#include "wire/python.h"

/* In a binary's own addresses; for a process, in run-time addresses. */
struct dfp_interpreter {
    uint64_t version;                       /* as PY_VERSION_HEX; 0 before 3.10 */
    const struct dfp_python_layout *layout; /* NULL when it is not known */
    bool is_free_threaded;
    uint64_t runtime, runtime_bytes; /* _PyRuntime */
    uint64_t code_type;
};

struct dfp_interpreters {
    struct dfp_stacks *stacks;

    DFP_ARRAY(struct dfp_binary_verdict) by_binary;
    uint32_t locations_seen;
    bool any;
};

void dfp_interpreters_deinit(struct dfp_interpreters *interpreters);

/* Looks for an interpreter in the stack that was unwound last, which is this process's. */
bool dfp_find_interpreter(struct dfp_interpreters *interpreters, const struct dfp_live_process *process,
                          struct dfp_interpreter *found);
