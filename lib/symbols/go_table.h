/* Go's own table of functions (.gopclntab), as Go 1.18 and later write it. The runtime needs it, so stripping
 * leaves it in. It has names, lines, inlined calls and the size of each frame. Call these inside a guard. */
#pragma once

#include "symbols/image.h"
#include "symbols/level.h"

/* A zeroed table has no functions. It points into its image, and needs no freeing. */
struct dfp_go_table {
    const struct dfp_image *image;
    struct dfp_cursor names, units, files, values, functions;
    uint64_t function_count;
    uint64_t text, function_data; /* what offsets count from; the second is 0 when it was not found */
    bool has_start_lines;         /* from Go 1.20, which changed two layouts for them */
};

enum {
    DFP_GO_TOP_FRAME = 1, /* a stack starts here */
    DFP_GO_WRITES_SP = 2, /* it may move to another stack */
};

struct dfp_go_frame {
    const char *function;
    uint64_t entry, end;
    uint32_t bytes; /* between the stack pointer and the return address */
    uint8_t flags;
};

/* False when the image has no such table. */
bool dfp_go_table_init(struct dfp_go_table *table, const struct dfp_image *image);
/* False for an address that is not in Go code, such as the C of a program that uses cgo. */
bool dfp_go_frame_at(const struct dfp_go_table *table, uint64_t address, struct dfp_go_frame *frame);
/* Replaces *levels with those of an address, the outermost first; there may be none. */
void dfp_go_levels(const struct dfp_go_table *table, uint64_t address, struct dfp_profile *tables,
                   dfp_level_array *levels);
