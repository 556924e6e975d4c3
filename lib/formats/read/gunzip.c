#include "formats/read/formats.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

/* Both limits stop a decompression bomb within 1 GB of memory. Real profiles pack 3 to 50 times. */
enum { MAX_BYTES = 768 << 20, MAX_RATIO = 200, ANY_RATIO_BYTES = 32 << 20, STEP_BYTES = 1 << 20 };

static const char TOO_BIG[] = "if it really is a profile, unpack it with gunzip first";

static bool is_gzip(const uint8_t *data, size_t len)
{
    return len >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

static int check_growth(size_t packed, size_t unpacked, struct dfp_error *err)
{
    if (unpacked > MAX_BYTES)
        return dfp_fail(err, -E2BIG, TOO_BIG, "its gzip data unpacks to more than the limit of %s",
                        dfp_size_text(MAX_BYTES).text);
    if (unpacked > ANY_RATIO_BYTES && unpacked / MAX_RATIO > packed)
        return dfp_fail(err, -E2BIG, TOO_BIG,
                        "its gzip data unpacks to more than the limit of %d times its size, like a "
                        "decompression bomb",
                        MAX_RATIO);
    return 0;
}

/* Grows by a quarter, since doubling would overshoot the memory that the limit allows for. */
static void make_room(struct dfp_buffer *out)
{
    if (out->cap - out->len > STEP_BYTES)
        return;
    out->cap = DFP_MIN(out->len + out->len / 4, MAX_BYTES) + 2 * STEP_BYTES;
    out->data = dfp_realloc(out->data, out->cap, 1);
}

static int inflate_members(z_stream *stream, const struct dfp_buffer *in, struct dfp_buffer *out,
                           struct dfp_error *err)
{
    for (size_t pos = 0;;) {
        make_room(out);
        stream->next_in = in->data + pos;
        stream->avail_in = (uInt)DFP_MIN(in->len - pos, STEP_BYTES);
        stream->next_out = out->data + out->len;
        stream->avail_out = STEP_BYTES;
        int status = inflate(stream, Z_NO_FLUSH);
        pos = (size_t)(stream->next_in - in->data);
        out->len = (size_t)(stream->next_out - out->data);

        if (status == Z_MEM_ERROR)
            dfp_out_of_memory();
        if (status == Z_BUF_ERROR)
            return dfp_fail(err, -EBADMSG, "copy the file again", "its gzip data is cut short at byte %zu",
                            pos);
        if (status != Z_OK && status != Z_STREAM_END)
            return dfp_fail(err, -EBADMSG, "copy the file again", "its gzip data is damaged at byte %zu: %s",
                            pos, stream->msg ? stream->msg : zError(status));
        if (check_growth(pos, out->len, err) < 0)
            return err->code;
        if (status == Z_STREAM_END) {
            while (pos < in->len && !in->data[pos]) /* padding, as tape blocks have */
                pos++;
            if (pos == in->len)
                return 0;
            inflateReset(stream); /* cat a.gz b.gz */
        }
    }
}

static int unpack(struct dfp_buffer *bytes, struct dfp_error *err)
{
    struct dfp_buffer out = {0};
    z_stream stream = {0};

    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        dfp_out_of_memory();
    int rc = inflate_members(&stream, bytes, &out, err);
    inflateEnd(&stream);
    dfp_buffer_free(bytes);
    *bytes = out;
    return rc;
}

int dfp_gunzip(struct dfp_buffer *bytes, struct dfp_error *err)
{
    size_t packed = bytes->len;
    int rc = 0;

    /* A pprof file is gzipped already, so one that someone gzips has two layers. */
    for (int layer = 0; layer < 2 && rc == 0 && is_gzip(bytes->data, bytes->len); layer++) {
        rc = unpack(bytes, err);
        rc = rc < 0 ? rc : check_growth(packed, bytes->len, err);
    }
    if (rc == 0 && is_gzip(bytes->data, bytes->len))
        return dfp_fail(err, -E2BIG, TOO_BIG, "it is gzipped more than the limit of two times over");
    return rc;
}
