/* The code that a capture meets: files, the vDSO, the kernel, and what runtimes generate or interpret. Each
 * is opened once. One thread finds binaries and unwinds, while another may name their locations (namer.h). */
#pragma once

#include "symbols/image.h"
#include "symbols/interpreted.h"
#include "symbols/jit_files.h"
#include "symbols/maps.h"
#include "symbols/options.h"

enum dfp_binary_kind {
    DFP_BINARY_FILE,
    DFP_BINARY_VDSO,
    DFP_BINARY_JIT, /* all of one process's generated code, in run-time addresses */
    DFP_BINARY_KERNEL,
    DFP_BINARY_INTERPRETED, /* all of one language's code; see interpreted.h for its addresses */
};

/* It never changes once it is found, which is why two threads need no lock for it. libelf is not thread-safe,
 * so each of them has its own image. With no image, a file's addresses are its file offsets. */
struct dfp_binary {
    uint32_t id; /* dense, from 0 */
    enum dfp_binary_kind kind;
    char *path;
    struct dfp_build_id build_id;
    pid_t pid; /* the first process seen to map it */
    int error; /* why there is no image: -errno, or -ESTALE when another file is at the path */
    struct dfp_image for_unwinding, for_naming;

    /* Only for generated code. A forked process also has what its parent had generated until then. */
    struct dfp_jit_files *jit_files;
    struct dfp_binary *parent;
    uint64_t forked_ns;
    bool in_use; /* a location or a child refers to it; the one field that changes, and the namer never reads
                    it */
};

/* How a frame came to be in its stack. */
enum dfp_frame_kind {
    DFP_KIND_NATIVE,      /* code from a file, or the kernel's */
    DFP_KIND_SIGNAL,      /* where a signal handler returns to; the next frame was interrupted, not calling */
    DFP_KIND_JIT,         /* code that was generated while the program ran */
    DFP_KIND_INTERPRETED, /* a run of these replaces the frame of the evaluator that runs them */
    DFP_KIND_RESTORED,    /* not in the sample, but the code proves that it was there */
};

/* A frame before it is named: an instruction, in its binary's own addresses. */
struct dfp_location {
    struct dfp_binary *binary; /* NULL when nothing was mapped there */
    uint64_t address;
    enum dfp_frame_kind kind;
};

struct dfp_binaries;

/* `options` must outlive the set, and the set its spaces, unwinders and namers. */
struct dfp_binaries *dfp_binaries_open(const struct dfp_symbol_options *options);
void dfp_binaries_close(struct dfp_binaries *binaries);
const struct dfp_symbol_options *dfp_binaries_options(const struct dfp_binaries *binaries);
/* The time on CLOCK_MONOTONIC from which the capture's times count; 0 until this is called. The value must be
 * set before the first sample. */
void dfp_binaries_set_origin(struct dfp_binaries *binaries, const uint64_t *origin_ns);
uint64_t dfp_binaries_origin(const struct dfp_binaries *binaries);

/* Gets hold of the code of an executable mapping while its file is still there. It is quick and reads no
 * debug data. Code that no ELF file holds is the process's generated code. Never NULL: a file that cannot be
 * had is a binary that says why. */
struct dfp_binary *dfp_binaries_find(struct dfp_binaries *binaries, const struct dfp_mapping *mapping);
/* The same for any mapping, but NULL unless it is of an ELF file that can be read. */
struct dfp_binary *dfp_binaries_find_elf(struct dfp_binaries *binaries, const struct dfp_mapping *mapping);
struct dfp_binary *dfp_binaries_fork_jit(struct dfp_binaries *binaries, struct dfp_binary *parent, pid_t pid);
/* Call it when the program ends. A binary that nothing refers to is used again, so that memory stays flat
 * under a server that forks without end. */
void dfp_binaries_end_jit(struct dfp_binaries *binaries, struct dfp_binary *jit);
/* The binary for kernel addresses. */
struct dfp_binary *dfp_binaries_kernel(struct dfp_binaries *binaries);
/* The location of a line of interpreted code. `language`, such as "[python]", becomes its module. The strings
 * are copied, and equal lines give equal locations. */
struct dfp_location dfp_binaries_interpreted(struct dfp_binaries *binaries, const char *language,
                                             const struct dfp_interpreted_line *line);
