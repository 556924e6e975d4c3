/* A program or library, as far as probes need it: its functions and its static probes. Addresses are the
 * file's own. */
#pragma once

#include "probes/spec.h"
#include "symbols/fde.h"
#include "symbols/options.h"

struct dfp_function_symbol {
    const char *symbol;
    uint64_t start, size;
    bool is_local;
    bool is_chooser; /* an ifunc: the code at `start` only picks the function, when the program starts */
};

/* A note that <sys/sdt.h> has left. One probe can have many. */
struct dfp_static_probe {
    const char *provider, *name, *arguments;
    uint64_t address;
    uint64_t
        semaphore; /* a 16-bit count; the program may skip the probe while it is 0. 0 when there is none */
};

struct dfp_code_file {
    const char *path;
    const struct dfp_image *image;
    const struct dfp_symbol_options *options;
    pid_t pid; /* that maps it, or 0 */
    DFP_ARRAY(struct dfp_static_probe) probes;

    /* From dfp_code_file_read_functions on. */
    bool has_read_functions, has_local_names;
    DFP_ARRAY(struct dfp_function_symbol) functions;
    dfp_text_array imports; /* the symbols of the functions that it calls in other files */
    struct dfp_fde_table bounds;
    struct dfp_image debug_file, packed_symbols;
};

/* The first four fields must be set, and outlive the file. */
void dfp_code_file_init(struct dfp_code_file *file);
void dfp_code_file_deinit(struct dfp_code_file *file);
/* From its symbol tables and its debug file's; it does nothing the second time. */
void dfp_code_file_read_functions(struct dfp_code_file *file);

/* Whether it calls dlopen, exec or the like. */
bool dfp_code_file_runs_other_code(struct dfp_code_file *file);
/* The bounds of the function around an address. */
bool dfp_code_file_function_at(const struct dfp_code_file *file, uint64_t address, struct dfp_fde *bounds);
/* Where in the file an address is; 0 when nowhere. */
uint64_t dfp_code_file_offset(const struct dfp_code_file *file, uint64_t address);
/* "query-start" names query__start too, as in DTrace. */
bool dfp_point_names_probe(const struct dfp_point *point, const struct dfp_static_probe *probe);
