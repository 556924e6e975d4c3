/* The bounds of functions, from .eh_frame. They survive stripping, and libdw does not give them out. */
#pragma once

#include "symbols/image.h"

struct dfp_fde {
    uint64_t start, end; /* of the code */
    uint64_t record;     /* the address of the FDE itself */
};

/* A row of .eh_frame_hdr's search table; both are relative to the table's base. */
struct dfp_fde_row {
    int32_t start, record;
};

struct dfp_fde_table {
    const struct dfp_image *image;
    uint64_t base;
    const void *rows; /* sorted, and not aligned */
    size_t count;
    DFP_ARRAY(struct dfp_fde_row) scanned; /* the rows, when the file has no search table */
};

void dfp_fde_table_init(struct dfp_fde_table *table, const struct dfp_image *image);
void dfp_fde_table_deinit(struct dfp_fde_table *table);
bool dfp_fde_find(const struct dfp_fde_table *table, uint64_t address, struct dfp_fde *fde);
