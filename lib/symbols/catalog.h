/* All that is known about the code of one ELF file, from wherever its symbols and debug data are kept. */
#pragma once

#include "symbols/debug_info.h"

struct dfp_catalog;

struct dfp_catalog_request {
    const struct dfp_symbol_options *options;
    const char *path, *build_id;
    struct dfp_image *image; /* must outlive the catalog; it may be closed, or a debug file */
    const char *debug_path;  /* a debug file to try first, or NULL */
    pid_t pid;               /* a process that maps it, or 0 */
};

struct dfp_catalog *dfp_catalog_open(const struct dfp_catalog_request *request, struct dfp_profile *tables);
void dfp_catalog_close(struct dfp_catalog *catalog);

enum dfp_symbol_status dfp_catalog_status(const struct dfp_catalog *catalog);
/* Where the names come from, and what was missed or refused on the way. */
const char *dfp_catalog_note(struct dfp_catalog *catalog);
/* The image that has the program headers; it is closed when nothing was found. */
const struct dfp_image *dfp_catalog_image(const struct dfp_catalog *catalog);

enum dfp_naming {
    DFP_AS_CAPTURED,
    DFP_AS_RESTORED,
    DFP_AS_RESTORED_FUNCTION, /* where in the function it was is unknown: one frame, with no line */
};

/* Appends the frames of an address, at least one: the real function, then each one inlined into it. */
void dfp_catalog_frames(struct dfp_catalog *catalog, uint32_t module, uint64_t address,
                        enum dfp_naming naming, dfp_u32_array *frames);
/* The real function alone. */
uint32_t dfp_catalog_function(struct dfp_catalog *catalog, uint32_t module, uint64_t address);

/* Replaces *name with that of the variable at an address, as "locks" or "locks+0x28"; false when it has none.
 */
bool dfp_catalog_variable(struct dfp_catalog *catalog, uint64_t address, struct dfp_buffer *name);

/* The function for code with no name, called "libx.so+0x1a40" after where it starts. */
struct dfp_function dfp_unresolved_function(struct dfp_profile *tables, uint32_t module, uint64_t start);

/* Call the rest inside a guard. */

/* Where the piece of code around an address starts, by .eh_frame; the address itself when that has none. */
uint64_t dfp_catalog_start(const struct dfp_catalog *catalog, uint64_t address);
struct dfp_code_bounds {
    uint64_t start, end;
};

/* The same with its end, and by the symbol table too. Without either, it is the one byte at the address. */
struct dfp_code_bounds dfp_catalog_bounds(struct dfp_catalog *catalog, uint64_t address);
/* Where the function around it is entered, which differs for a cold part. */
uint64_t dfp_catalog_entry(struct dfp_catalog *catalog, uint64_t address);
/* As dfp_debug_info_tail_calls. */
bool dfp_catalog_tail_calls(struct dfp_catalog *catalog, uint64_t entry, dfp_tail_call_array *calls);
