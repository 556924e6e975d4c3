/* Frames for one process's generated code. A runtime may list code long after it ran, as a JVM does at its
 * exit, so each frame is kept in view, and gets a late name (profile.h) when the files turn out to say
 * otherwise. */
#pragma once

#include "profile/profile.h"
#include "symbols/jit_files.h"

struct dfp_jit_names;

/* A forked process also has the code that `parent` had at `forked_ns`. */
struct dfp_jit_names *dfp_jit_names_open(struct dfp_jit_files *files, struct dfp_jit_names *parent,
                                         uint64_t forked_ns, struct dfp_profile *tables);
void dfp_jit_names_close(struct dfp_jit_names *names);

/* The frame of an address at a time on CLOCK_MONOTONIC. */
uint32_t dfp_jit_names_frame(struct dfp_jit_names *names, uint64_t address, uint64_t time_ns);
/* Reads what has been added to the files, and adds the late names that follow from it. */
void dfp_jit_names_catch_up(struct dfp_jit_names *names);
