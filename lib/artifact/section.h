/* Encodes the rows of one table as a section of a chunk. */
#pragma once

#include "artifact/column.h"

/* Replaces the references that rows of `table` make to table `named` with the file's own ids. It may add rows
 * to earlier tables, but not to this one. */
typedef void dfp_id_resolver(void *context, enum dfp_table table, enum dfp_table named, uint64_t *ids,
                             size_t count);

struct dfp_section_encoder {
    dfp_id_resolver *resolve;
    void *context;
    struct dfp_column_encoder columns[DFP_MOST_COLUMNS];
};

/* `rows` holds at least one struct dfp_row. */
void dfp_section_encode(struct dfp_section_encoder *encoder, enum dfp_table table,
                        const struct dfp_buffer *rows, struct dfp_buffer *out);
/* `strings` holds `count` strings, each with its NUL. */
void dfp_section_encode_text(const struct dfp_buffer *strings, size_t count, struct dfp_buffer *out);
void dfp_section_encoder_deinit(struct dfp_section_encoder *encoder);
