/* Finds the files that hold a binary's debug data. Each is checked by build id, or else by checksum. */
#pragma once

#include "base/buffer.h"
#include "symbols/image.h"
#include "symbols/options.h"

#define DFP_SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct dfp_debug_search {
    const struct dfp_symbol_options *options;
    const char *path, *build_id;   /* the binary's */
    const struct dfp_image *image; /* closed when the binary itself is gone */
    const char *debug_path;        /* a file to try first, or NULL */
    pid_t pid;                     /* a process whose root folder is searched too, or 0 */
    bool may_download;             /* when the options ask for it as well */
    struct dfp_buffer *remarks;    /* gets "; ..." for each file refused or missed; may be NULL */
};

/* Opens the separate file with the most to offer: DWARF, or failing that a symbol table. */
bool dfp_debug_file_find(const struct dfp_debug_search *search, struct dfp_image *found);
/* Opens the file into which dwz moved what `debug` shares with others. */
bool dfp_debug_file_find_shared(const struct dfp_debug_search *search, const struct dfp_image *debug,
                                const char *name, const char *build_id, struct dfp_image *found);
/* Opens the binary itself, with its code: in the options' folders, or at its own path. */
bool dfp_binary_file_find(const struct dfp_symbol_options *options, const char *path, const char *build_id,
                          struct dfp_image *found);
/* Opens the symbol table packed into .gnu_debugdata (MiniDebugInfo). */
bool dfp_debug_file_unpack(const struct dfp_image *image, struct dfp_image *found);
