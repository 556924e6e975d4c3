/* --on-rotate: runs a command on each finished file. Nothing waits for a command, and what goes wrong with
 * one becomes a warning. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "collector/files/subprocess.h"

struct dfp_hook {
    char *path;
    struct dfp_subprocess child;
    uint64_t start_ns;
    bool is_late, is_killed;
};

struct dfp_hooks {
    const struct dfp_output_plan *plan;
    struct dfp_buffer *warnings; /* one a line */
    DFP_ARRAY(struct dfp_hook) running;
    DFP_ARRAY(char *) waiting; /* paths, oldest first */
};

/* Does nothing when the plan has no command. */
void dfp_hooks_add(struct dfp_hooks *hooks, const char *path);
/* Reaps, kills and starts commands, without waiting. Gives how many are running or have yet to. */
uint32_t dfp_hooks_poll(struct dfp_hooks *hooks);
/* None may be left. */
void dfp_hooks_deinit(struct dfp_hooks *hooks);
