/* The recorded command's process. It is forked first, and execs only once the capture is ready for it. */
#pragma once

#include "base/array.h"
#include "record/probing.h"
#include "wire/request.h"

#include <signal.h>
#include <stdbool.h>

struct dfp_command {
    const char *const *words; /* they end with NULL */
    dfp_text_array variables; /* "NAME=value", for a capture that an MPI rank starts */
    bool preload;             /* even when the sampler does not need it */
    bool stdout_is_taken;     /* by the profile, so the command's goes to stderr */
    struct dfp_probe_needs probe_needs;
    sigset_t signal_mask;      /* as dfprof was given it */
    struct sigaction on_child; /* likewise, for SIGCHLD */
};

struct dfp_child {
    pid_t pid;
    int socket;
};

/* The file that execvp would run, in a new string; NULL when there is none. */
char *dfp_find_program(const char *name);

/* 0 or -errno. */
int dfp_child_fork(const struct dfp_command *command, struct dfp_child *child);
/* Lets it exec, and gives 0 or the exec's -errno. With no capture it exits instead. */
int dfp_child_release(const struct dfp_command *command, struct dfp_child *child,
                      const struct dfp_reply *capture);
