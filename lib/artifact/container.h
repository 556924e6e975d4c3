/* The outer layer of a .dfprofile: a header, checksummed zstd chunks and an end record. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

#include <zstd.h>

#define DFP_ARTIFACT_MAGIC "\211DFP\r\n\032\n"
enum { DFP_ARTIFACT_MAGIC_BYTES = 8, DFP_ARTIFACT_VERSION = 1 };

/* What the end record states. Sums wrap. */
struct dfp_tally {
    uint64_t rows, scope_rows, sample_rows, sample_weight;
};

/* How far a file has got. Its chunks may expand only in proportion to its length, which stops a decompression
 * bomb and yet puts no limit on an honest file. */
struct dfp_container {
    uint64_t offset, expanded_bytes;
    uint32_t crc; /* of every payload so far */
    struct dfp_tally tally;
};

struct dfp_container_writer {
    struct dfp_container at;
    int fd;
    struct dfp_buffer *memory; /* when set, the bytes go there instead */
    const char *name;
    ZSTD_CCtx *zstd;
    struct dfp_buffer packed, out;
};

/* The caller has added these sections' rows to the tally. */
int dfp_container_write_chunk(struct dfp_container_writer *writer, const struct dfp_buffer *sections,
                              struct dfp_error *err);
int dfp_container_write_end(struct dfp_container_writer *writer, struct dfp_error *err);
void dfp_container_writer_deinit(struct dfp_container_writer *writer);

struct dfp_container_reader {
    struct dfp_container at; /* at.offset: the end of the last whole chunk */
    struct dfp_cursor file;
    uint64_t chunk_offset; /* of the chunk being read, for messages */
    bool ended;
    ZSTD_DCtx *zstd;
    struct dfp_buffer expanded;
};

/* Gives 1 with the next chunk's sections, whose rows the caller adds to the tally; 0 at the end record or at
 * a cut; or an error whose cause names neither the file nor the offset. */
int dfp_container_next(struct dfp_container_reader *reader, struct dfp_cursor *sections,
                       struct dfp_error *err);
/* Adds to the tally, unless a file of this length may not hold so many. */
int dfp_container_admit_rows(struct dfp_container_reader *reader, uint64_t rows, struct dfp_error *err);
void dfp_container_reader_deinit(struct dfp_container_reader *reader);

/* Whether the open file's last bytes look like an end record. */
bool dfp_container_has_end(int fd);
/* Reads a file, gzipped or not, up to the end of its first chunk of rows, or as far as it makes sense. */
void dfp_container_read_head(const char *path, struct dfp_buffer *out);
