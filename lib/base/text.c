#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_plain_ascii(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if ((signed char)text[i] <= 0)
            return false;
    return true;
}

/* How many leading bytes are valid UTF-8 with no NUL. */
static size_t valid_prefix(iconv_t decoder, const char *text, size_t len)
{
    char *in = (char *)text, scratch[256];
    size_t left = len;

    while (left) {
        char *out = scratch, *before = in;
        size_t room = sizeof scratch, window = DFP_MIN(left, sizeof scratch / 4);
        window = strnlen(in, window);
        iconv(decoder, &in, &window, &out, &room);
        if (in == before)
            break;
        left -= (size_t)(in - before);
    }
    return len - left;
}

void dfp_text_repair(struct dfp_buffer *out, const char *text, size_t len)
{
    if (is_plain_ascii(text, len)) {
        dfp_buffer_append(out, text, len);
        return;
    }
    /* UTF-32 refuses surrogates and values past U+10FFFF, as JSON and HTML do. */
    iconv_t decoder = iconv_open("UTF-32LE", "UTF-8");
    for (const char *end = text + len; text < end;) {
        size_t valid = valid_prefix(decoder, text, (size_t)(end - text));
        dfp_buffer_append(out, valid ? text : "\xef\xbf\xbd", valid ? valid : 3);
        text += valid ? valid : 1;
    }
    if ((intptr_t)decoder != -1)
        iconv_close(decoder);
}

void dfp_text_printable(struct dfp_buffer *out, const char *text)
{
    struct dfp_buffer valid = {0};

    dfp_text_repair(&valid, text, strlen(text));
    for (const uint8_t *c = (const uint8_t *)dfp_buffer_text(&valid); *c; c++) {
        if (*c < 0x20 || *c == 0x7f) {
            dfp_buffer_printf(out, "\\x%02x", *c);
        } else if (c[0] == 0xc2 && c[1] < 0xa0) { /* C1 controls */
            dfp_buffer_printf(out, "\\u%04x", *++c);
        } else if (c[0] == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae) ||
                                    (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9))) {
            /* Line separators and the marks that reverse the direction of what follows. */
            dfp_buffer_printf(out, "\\u%04x", 0x2000 | (c[1] & 0x3f) << 6 | (c[2] & 0x3f));
            c += 2;
        } else {
            dfp_buffer_append(out, c, 1);
        }
    }
    dfp_buffer_free(&valid);
}

void dfp_text_print(FILE *out, const char *text)
{
    struct dfp_buffer printable = {0};

    dfp_text_printable(&printable, text);
    fputs(dfp_buffer_text(&printable), out);
    dfp_buffer_free(&printable);
}

static struct dfp_short_text scaled_text(double value, double step, const char *const *units, size_t count)
{
    struct dfp_short_text out;
    size_t unit = 0;

    for (; unit + 1 < count && fabs(value) >= 999.5; unit++)
        value /= step;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, units[unit]);
    return out;
}

struct dfp_short_text dfp_duration_text(double ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    return scaled_text(ns, 1000, units, DFP_COUNT(units));
}

struct dfp_short_text dfp_size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    return scaled_text((double)bytes, 1024, units, DFP_COUNT(units));
}

struct dfp_short_text dfp_count_text(int64_t count)
{
    struct dfp_short_text out = {{0}};
    char digits[24], *next = out.text;
    int len = snprintf(digits, sizeof digits, "%" PRId64, count);

    for (int i = 0; i < len; i++) {
        *next++ = digits[i];
        if (digits[i] != '-' && i + 1 < len && (len - i) % 3 == 1)
            *next++ = ',';
    }
    return out;
}

bool dfp_parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"µs", 1e3},   {"ms", 1e6},  {"s", 1e9},
                 {"", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    char *suffix;
    double value = strtod(text, &suffix);

    if (suffix == text || !(value >= 0))
        return false;
    suffix += *suffix == ' ';
    for (size_t i = 0; i < DFP_COUNT(units); i++) {
        if (!strcmp(suffix, units[i].suffix) && value * units[i].ns < 0x1p62) {
            /* llround would be the collector's only use of libm. */
            *ns = ((uint64_t)(2 * value * units[i].ns) + 1) / 2;
            return true;
        }
    }
    return false;
}

bool dfp_parse_count(const char *text, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

const char *dfp_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
