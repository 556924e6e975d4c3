/* The inside of a binary, for lib/symbols and lib/unwind. */
#pragma once

#include "symbols/image.h"
#include "symbols/space.h"

enum dfp_binary_kind {
    DFP_BINARY_FILE,
    DFP_BINARY_VDSO,
    DFP_BINARY_ANONYMOUS, /* all of one process's generated code, in run-time addresses */
    DFP_BINARY_KERNEL,
};

/* Fixed once it is found, except that each image belongs to the thread that does that job. With no image, a
 * file's addresses are its file offsets. */
struct dfp_binary {
    uint32_t id; /* dense, from 0 */
    enum dfp_binary_kind kind;
    char *path;
    bool is_c_library; /* glibc, as a shared library */
    struct dfp_build_id build_id;
    pid_t pid; /* the first process seen to map it */
    int error; /* why there is no image: -errno, or -ESTALE when another file is at the path */
    struct dfp_image for_unwinding, for_naming;
};

const struct dfp_symbol_options *dfp_binaries_options(const struct dfp_binaries *binaries);
