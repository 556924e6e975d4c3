/* The files of code that a program starts with, or that running processes have mapped. */
#pragma once

#include "probes/code_file.h"
#include "symbols/binary.h"

struct dfp_program_file {
    struct dfp_code_file code;
    struct dfp_image image; /* closed when a binary holds it */
    bool is_main;           /* a program, not a library */
};

/* Zero it and set `options`. */
struct dfp_program {
    const struct dfp_symbol_options *options;
    DFP_ARRAY(struct dfp_program_file *) files;
    struct dfp_binaries *binaries;
    bool is_script;
    bool is_static; /* it has no dynamic linker */
};

/* With `libraries`, also those that the system's dynamic linker would load for it. Nothing of it is run. */
int dfp_program_add_file(struct dfp_program *program, const char *path, bool libraries,
                         struct dfp_error *err);
int dfp_program_add_process(struct dfp_program *program, pid_t pid, struct dfp_error *err);
void dfp_program_deinit(struct dfp_program *program);
/* Whether it may yet load or run code that is in none of its files. */
bool dfp_program_may_grow(struct dfp_program *program);
