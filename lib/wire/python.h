/* Reads a CPython thread's frames out of the interpreter's memory: in the thread's own signal handler, or
 * from the collector while the thread is blocked. It allocates nothing and calls nothing of CPython's.
 *
 * Names and lines are copied with every sample, and nothing is remembered by address. So a code object that
 * is freed, and whose memory is used again, cannot leave a stale name. The thread may have been stopped
 * between any two instructions, so no pointer is trusted: a chain that does not hold together gives no frames
 * at all. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- What is written ----
 *
 * A list of items, innermost frame first, each a byte of its kind and then its fields, unaligned. The frames
 * come in runs. A run is what one call of the evaluator is running. */
enum dfp_python_item {
    DFP_PYTHON_FRAME = 1, /* struct dfp_python_frame, then the function's name and the file's, in UTF-8 */
    DFP_PYTHON_RUN_END,   /* 64 bits: an address in the evaluator's own part of the native stack */
    DFP_PYTHON_CUT,       /* there was no room for the frames from here on */
};

struct dfp_python_frame {
    uint32_t line, first_line;       /* the first is 0 for an instruction that has none */
    uint16_t name_bytes, file_bytes; /* or DFP_PYTHON_AS_BEFORE */
};

enum { DFP_PYTHON_AS_BEFORE = UINT16_MAX, DFP_PYTHON_TEXT_LIMIT = 1024, DFP_PYTHON_FRAME_LIMIT = 4000 };

/* ---- Where things are ---- */

/* Offsets in CPython's structs, for x86_64 builds with a GIL. They follow from its internal headers. */
struct dfp_python_layout {
    int minor; /* of 3.x */
    /* From 3.13 the first three are not offsets, but where _PyRuntime itself states them. */
    uint16_t first_interpreter, next_interpreter, first_thread;
    struct {
        uint16_t next, native_id, frame, c_frame;
    } thread;
    struct {
        uint16_t frame, previous;
    } c_frame; /* up to 3.12, the evaluator's record of itself on the native stack */
    struct {
        uint16_t previous, code, instruction, owner;
    } frame;
    struct {
        uint16_t name, file, first_line, line_table, first_traceable, instructions;
    } code;
    uint16_t ascii_text, wide_text; /* where a string's characters start */
};

/* `version` is as PY_VERSION_HEX. NULL for a version that is not known, or not final enough to be. */
const struct dfp_python_layout *dfp_python_layout(uint64_t version);

/* 3.10 does not state its version in a variable. It is the one release without Py_Version that has Py_NewRef.
 */
#define DFP_PYTHON_3_10 UINT64_C(0x030a00f0)

struct dfp_python_memory {
    const struct dfp_python_layout *layout;
    uint64_t code_type; /* the address of PyCode_Type */
    /* False when not all of it can be read. */
    bool (*read)(struct dfp_python_memory *memory, void *to, uint64_t address, size_t len);
};

/* Writes the frames of the PyThreadState at that address, and gives their size; 0 when there are none to be
 * had. */
size_t dfp_python_read_frames(struct dfp_python_memory *memory, uint64_t thread_state, uint8_t *out,
                              size_t room);
