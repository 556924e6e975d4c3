#include "artifact/container.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    FREE_ROWS = 1 << 16,
    ROWS_PER_BYTE = 2,
    FREE_EXPANDED_BYTES = 1 << 20,
    EXPANDED_BYTES_PER_BYTE = 64,
    CHUNK_LIMIT_BYTES = 1 << 30,
    HEAD_LIMIT_BYTES = 64 << 20,
    ZSTD_LEVEL = 1, /* 6 saves 2 % of a real file, for a larger context and twice the time on scopes */
};

/* x86_64 lays these out as the file does. Each ends with the CRC of its other fields. */
struct file_header {
    char magic[DFP_ARTIFACT_MAGIC_BYTES];
    uint32_t version, check;
};

struct chunk_header {
    char kind[4];
    uint32_t size, crc, check;
};

static uint32_t header_check(const void *header)
{
    return (uint32_t)crc32(0, header, offsetof(struct chunk_header, check));
}

static uint32_t continue_crc(uint32_t crc, const uint8_t *payload, size_t size)
{
    return size ? (uint32_t)crc32_z(crc, payload, size) : crc;
}

/* The shortest file that may hold this much. */
static uint64_t shortest_length(const struct dfp_container *at)
{
    uint64_t rows = DFP_MAX(at->tally.rows, FREE_ROWS) - FREE_ROWS;
    uint64_t bytes = DFP_MAX(at->expanded_bytes, FREE_EXPANDED_BYTES) - FREE_EXPANDED_BYTES;
    return DFP_MAX(rows / ROWS_PER_BYTE, bytes / EXPANDED_BYTES_PER_BYTE);
}

/* ---- Writing ---- */

static void append_chunk(struct dfp_container_writer *w, const char *kind, const void *payload, size_t size)
{
    struct chunk_header header = {.size = (uint32_t)size, .crc = continue_crc(w->at.crc, payload, size)};

    memcpy(header.kind, kind, sizeof header.kind);
    header.check = header_check(&header);
    dfp_buffer_append(&w->out, &header, sizeof header);
    dfp_buffer_append(&w->out, payload, size);
    w->at.crc = header.crc;
}

static int write_out(struct dfp_container_writer *w, struct dfp_error *err)
{
    if (w->memory)
        dfp_buffer_append(w->memory, w->out.data, w->out.len);
    for (size_t done = 0; !w->memory && done < w->out.len;) {
        ssize_t wrote = write(w->fd, w->out.data + done, w->out.len - done);
        if (wrote < 0 && errno != EINTR)
            return dfp_fail(err, -errno, errno == ENOSPC ? "free some space, or choose another path" : NULL,
                            "cannot write %s: %s", w->name, strerror(errno));
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    w->at.offset += w->out.len;
    w->out.len = 0;
    return 0;
}

static void pack(struct dfp_container_writer *w, const struct dfp_buffer *sections)
{
    size_t bound = ZSTD_compressBound(sections->len);

    if (!w->zstd && !(w->zstd = ZSTD_createCCtx()))
        dfp_out_of_memory();
    w->packed.len = 0;
    w->packed.len = ZSTD_compressCCtx(w->zstd, dfp_buffer_room(&w->packed, bound), bound, sections->data,
                                      sections->len, ZSTD_LEVEL);
    if (ZSTD_isError(w->packed.len))
        dfp_out_of_memory();
}

int dfp_container_write_chunk(struct dfp_container_writer *w, const struct dfp_buffer *sections,
                              struct dfp_error *err)
{
    if (sections->len > CHUNK_LIMIT_BYTES)
        return dfp_fail(err, -E2BIG, NULL, "cannot write %s: a chunk would pass 1 GB", w->name);
    if (!w->at.offset) {
        struct file_header header = {.version = DFP_ARTIFACT_VERSION};
        memcpy(header.magic, DFP_ARTIFACT_MAGIC, sizeof header.magic);
        header.check = header_check(&header);
        dfp_buffer_append(&w->out, &header, sizeof header);
    }
    pack(w, sections);
    w->at.expanded_bytes += sections->len;

    /* Very regular rows compress as well as a bomb does, and are padded to stay readable. */
    uint64_t length = w->at.offset + w->out.len + w->packed.len, shortest = shortest_length(&w->at);
    if (length < shortest) {
        void *zeros = dfp_alloc(shortest - length, 1);
        append_chunk(w, "fill", zeros, shortest - length);
        free(zeros);
    }
    append_chunk(w, "ROWS", w->packed.data, w->packed.len);
    return write_out(w, err);
}

int dfp_container_write_end(struct dfp_container_writer *w, struct dfp_error *err)
{
    append_chunk(w, "DONE", &w->at.tally, sizeof w->at.tally);
    return write_out(w, err);
}

void dfp_container_writer_deinit(struct dfp_container_writer *w)
{
    ZSTD_freeCCtx(w->zstd);
    dfp_buffer_free(&w->packed);
    dfp_buffer_free(&w->out);
}

/* ---- Reading ---- */

static int read_file_header(struct dfp_container_reader *r, struct dfp_error *err)
{
    struct file_header header;
    const uint8_t *bytes = dfp_cursor_bytes(&r->file, sizeof header);

    if (!bytes)
        return dfp_fail(err, -EBADMSG, NULL, "it is cut inside its header");
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, DFP_ARTIFACT_MAGIC, sizeof header.magic) != 0 ||
        header.check != header_check(&header))
        return dfp_fail(err, -EBADMSG, NULL, "the header fails its checksum");
    if (header.version != DFP_ARTIFACT_VERSION)
        return dfp_fail(err, -ENOTSUP, "read it with a newer dfprof", "it has format version %u",
                        header.version);
    r->at.offset = r->file.pos;
    return 0;
}

static int too_dense(struct dfp_error *err)
{
    return dfp_fail(err, -EBADMSG, "see LIMITS in man 5 dfprofile",
                    "a chunk expands to more than a file of this length may hold");
}

int dfp_container_admit_rows(struct dfp_container_reader *r, uint64_t rows, struct dfp_error *err)
{
    r->at.tally.rows += rows;
    return rows > INT32_MAX || shortest_length(&r->at) > r->at.offset ? too_dense(err) : 0;
}

static int expand(struct dfp_container_reader *r, struct dfp_cursor payload, struct dfp_cursor *sections,
                  struct dfp_error *err)
{
    uint64_t size = ZSTD_getFrameContentSize(payload.data, payload.len);

    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return dfp_fail(err, -EBADMSG, NULL, "a chunk is not a zstd frame that states its size");
    r->at.expanded_bytes += size;
    if (size > CHUNK_LIMIT_BYTES || shortest_length(&r->at) > r->at.offset)
        return too_dense(err);
    if (!r->zstd && !(r->zstd = ZSTD_createDCtx()))
        dfp_out_of_memory();
    uint8_t *room = dfp_buffer_room(&r->expanded, size);
    if (ZSTD_decompressDCtx(r->zstd, room, size, payload.data, payload.len) != size)
        return dfp_fail(err, -EBADMSG, NULL, "a chunk does not decompress");
    *sections = (struct dfp_cursor){.data = room, .len = size};
    return 1;
}

static int read_end(struct dfp_container_reader *r, struct dfp_cursor payload, struct dfp_error *err)
{
    if (payload.len != sizeof r->at.tally || memcmp(payload.data, &r->at.tally, payload.len) != 0)
        return dfp_fail(err, -EBADMSG, NULL, "the totals in the end record do not match the rows");
    r->chunk_offset = r->file.pos;
    if (dfp_cursor_left(&r->file))
        return dfp_fail(err, -EBADMSG, "to read several profiles as one run, name each of them",
                        "data follows the end record");
    r->ended = true;
    return 0;
}

/* After a power failure, a file system may keep a file's new length and not its last bytes. */
static bool only_zeros_from(const struct dfp_cursor *file, size_t offset)
{
    while (offset < file->len && !file->data[offset])
        offset++;
    return offset == file->len;
}

int dfp_container_next(struct dfp_container_reader *r, struct dfp_cursor *sections, struct dfp_error *err)
{
    int rc = r->at.offset ? 0 : read_file_header(r, err);

    while (rc == 0) {
        struct chunk_header header;
        r->chunk_offset = r->file.pos;
        const uint8_t *bytes = dfp_cursor_bytes(&r->file, sizeof header);
        if (!bytes || only_zeros_from(&r->file, r->chunk_offset))
            return 0;
        memcpy(&header, bytes, sizeof header);
        if (header.check != header_check(&header))
            return dfp_fail(err, -EBADMSG, NULL, "a chunk's header fails its checksum");
        struct dfp_cursor payload = dfp_cursor_slice(&r->file, header.size);
        if (payload.bad)
            return 0;
        r->at.crc = continue_crc(r->at.crc, payload.data, payload.len);
        if (r->at.crc != header.crc)
            return dfp_fail(err, -EBADMSG, NULL, "a chunk fails its checksum");
        r->at.offset = r->file.pos;
        if (!memcmp(header.kind, "DONE", sizeof header.kind))
            return read_end(r, payload, err);
        if (!memcmp(header.kind, "ROWS", sizeof header.kind))
            rc = expand(r, payload, sections, err);
        else if (header.kind[0] < 'a' || header.kind[0] > 'z')
            rc = dfp_fail(err, -ENOTSUP, "read it with a newer dfprof",
                          "it has a required chunk of the unknown kind '%.4s'", header.kind);
    }
    return rc;
}

void dfp_container_reader_deinit(struct dfp_container_reader *r)
{
    ZSTD_freeDCtx(r->zstd);
    dfp_buffer_free(&r->expanded);
}

bool dfp_container_has_end(int fd)
{
    struct chunk_header header;
    struct stat info;
    off_t end_bytes = sizeof header + sizeof(struct dfp_tally);

    return fstat(fd, &info) == 0 &&
           pread(fd, &header, sizeof header, info.st_size - end_bytes) == sizeof header &&
           !memcmp(header.kind, "DONE", sizeof header.kind) && header.check == header_check(&header);
}

static bool read_exactly(gzFile file, size_t size, struct dfp_buffer *out)
{
    if (out->len + size > HEAD_LIMIT_BYTES || gzfread(dfp_buffer_room(out, size), 1, size, file) != size)
        return false;
    out->len += size;
    return true;
}

void dfp_container_read_head(const char *path, struct dfp_buffer *out)
{
    gzFile file = gzopen(path, "rbe");
    struct chunk_header header;
    bool more = file && read_exactly(file, sizeof(struct file_header), out);

    while (more && read_exactly(file, sizeof header, out)) {
        memcpy(&header, out->data + out->len - sizeof header, sizeof header);
        more = header.check == header_check(&header) && read_exactly(file, header.size, out) &&
               memcmp(header.kind, "ROWS", sizeof header.kind) != 0;
    }
    gzclose(file);
}
