/* The table of formats, and the way from one of them to a file. */
#include "formats/write/export.h"

#include "artifact/writer.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static int write_dfprofile(FILE *out, const struct dfp_profile *profile,
                           const struct dfp_export_options *options, struct dfp_error *err)
{
    (void)options;
    return dfp_artifact_write(fileno(out), "the output", profile, err);
}

enum { BINARY = 1, ALWAYS_GZIPPED = 2, NEVER_GZIPPED = 4 };

static const struct dfp_export_format formats[] = {
    {"folded", "*.@(folded|collapsed)?(.gz)", dfp_folded_write, 0},
    {"semantic", "?(*.)semantic.json?(.gz)", dfp_semantic_write, 0},
    {"otlp", "*.otlp?(.pb)?(.gz)", dfp_otlp_write, BINARY},
    {"pprof", "*.@(pprof|pb)?(.gz)", dfp_pprof_write, BINARY | ALWAYS_GZIPPED},
    {"firefox", "?(*.)firefox.json?(.gz)", dfp_firefox_write, 0},
    {"speedscope", "?(*.)speedscope?(.json)?(.gz)", dfp_speedscope_write, 0},
    {"chrome", "?(*.)@(chrome|trace).json?(.gz)", dfp_chrome_write, 0},
    {"pftrace", "*.@(pftrace|perfetto-trace)?(.gz)", dfp_pftrace_write, BINARY},
    {"pstats", "*.pstats", dfp_pstats_write, BINARY},
    {"dot", "*.@(dot|gv)", dfp_dot_write, 0},
    {"svg", "*.svg", dfp_svg_write, 0},
    {"dfprofile", "*.dfprofile", write_dfprofile, BINARY | NEVER_GZIPPED},
    {"parquet", "*.parquet", NULL, BINARY},
    {"callgrind", "@(*.callgrind?(.gz)|callgrind.out*)", dfp_callgrind_write, 0},
};

const struct dfp_export_format *dfp_export_format_for(const char *name, const char *output,
                                                      struct dfp_error *err)
{
    struct dfp_buffer names = {0};

    for (const struct dfp_export_format *format = formats; format < formats + DFP_COUNT(formats); format++)
        if (name ? !strcmp(name, format->name)
                 : !fnmatch(format->output_names, dfp_basename(output), FNM_EXTMATCH | FNM_CASEFOLD))
            return format;
    for (size_t i = 0; i < DFP_COUNT(formats); i++)
        dfp_buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    if (!fnmatch("?(*.)html", name ? name : output, FNM_EXTMATCH))
        dfp_fail(err, -EINVAL, "'dfprof report' writes it", "HTML is not an export");
    else if (name)
        dfp_fail(err, -EINVAL, NULL, "there is no format '%s'; --format takes %s", name,
                 dfp_buffer_text(&names));
    else if (!strcmp(output, "-"))
        dfp_fail(err, -EINVAL, NULL, "name an output with -o, or add --format with one of %s",
                 dfp_buffer_text(&names));
    else
        dfp_fail(err, -EINVAL, NULL,
                 "the output's name, '%s', does not tell the format; add --format with one of %s", output,
                 dfp_buffer_text(&names));
    dfp_buffer_free(&names);
    return NULL;
}

static ssize_t write_to_gzip(void *gzip, const char *bytes, size_t size)
{
    return (ssize_t)gzfwrite(bytes, 1, size, gzip);
}

static int close_gzip(void *gzip)
{
    return gzclose(gzip) == Z_OK ? 0 : EOF;
}

static int write_gzipped(FILE *out, const char *path, const struct dfp_export_format *format,
                         const struct dfp_profile *profile, const struct dfp_export_options *options,
                         struct dfp_error *err)
{
    gzFile gzip = gzdopen(dup(fileno(out)), "wb");
    FILE *plain =
        gzip ? fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_to_gzip, .close = close_gzip})
             : NULL;
    int rc = plain ? format->write(plain, profile, options, err) : 0;
    bool failed = !plain || ferror(plain);

    if (plain && fclose(plain) != 0)
        failed = true;
    if (rc == 0 && failed)
        rc = dfp_fail(err, -EIO, "free some space, or choose another output path", "cannot write %s: %s",
                      path, strerror(errno));
    return rc;
}

int dfp_export(const char *path, bool no_clobber, const struct dfp_export_format *format,
               const struct dfp_profile *profile, const struct dfp_export_options *options,
               struct dfp_error *err)
{
    bool gzipped = format->flags & ALWAYS_GZIPPED ||
                   (!(format->flags & NEVER_GZIPPED) && !fnmatch("*.gz", path, FNM_CASEFOLD));
    struct dfp_output out;
    int rc = dfp_output_open(&out, path, no_clobber, err);

    if (rc < 0)
        return rc;
    if (format->flags & BINARY && isatty(fileno(out.stream)))
        rc = dfp_fail(err, -EINVAL, "name a file with -o", "%s is binary, and the output is a terminal",
                      format->name);
    else if (gzipped)
        rc = write_gzipped(out.stream, path, format, profile, options, err);
    else
        rc = format->write(out.stream, profile, options, err);
    return dfp_output_close(&out, rc, err);
}
