#include "render/page/packed.h"

#include "base/memory.h"

#include <resolv.h>
#include <stdlib.h>
#include <zlib.h>

/* Higher levels take several times as long to save a few percent. */
enum { DEFLATE_LEVEL = 3 };

void dfp_packed_add(struct dfp_packed *table, const int64_t row[DFP_PACKED_COLUMNS])
{
    for (size_t i = 0; i < DFP_PACKED_COLUMNS && table->names[i]; i++) {
        uint64_t value = (uint64_t)row[i] - (uint64_t)table->previous[i];
        dfp_buffer_varint(&table->bytes[i], value << 1 ^ -(value >> 63));
        if (table->names[i][0] == '+')
            table->previous[i] = row[i];
    }
    table->rows++;
}

static json_t *deflated_base64(const struct dfp_buffer *plain)
{
    uLongf len = compressBound(plain->len);
    size_t room = len / 3 * 4 + 8;
    uint8_t *deflated = dfp_alloc(len, 1);
    char *text = dfp_alloc(room, 1);

    if (compress2(deflated, &len, plain->data, plain->len, DEFLATE_LEVEL) != Z_OK)
        dfp_out_of_memory();
    b64_ntop(deflated, len, text, room);
    json_t *string = json_string_nocheck(text);
    free(text);
    free(deflated);
    return string;
}

json_t *dfp_packed_finish(struct dfp_packed *table)
{
    struct dfp_buffer all = {0};
    json_t *names = json_array();

    for (size_t i = 0; i < DFP_PACKED_COLUMNS && table->names[i]; i++) {
        json_array_append_new(names, json_string(table->names[i]));
        if (table->rows)
            dfp_buffer_append(&all, table->bytes[i].data, table->bytes[i].len);
        dfp_buffer_free(&table->bytes[i]);
    }
    json_t *packed = json_pack("{sI so so}", "rows", (json_int_t)table->rows, "columns", names, "bytes",
                               deflated_base64(&all));
    dfp_buffer_free(&all);
    return packed;
}
