#include "formats/write/export.h"

#include "artifact/writer.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "input.h"
#include "profile/redact.h"
#include "sql.h"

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

static const struct format {
    const char *name;
    const char *output_names; /* a pattern for fnmatch; the first format that matches is taken */
    dfp_export_fn *write;     /* NULL for Parquet, which keeps profiles apart and fills a folder */
    unsigned flags;
} formats[] = {
    {"folded", "*.@(folded|collapsed)?(.gz)", dfp_folded_write, 0},
    {"semantic", "?(*.)semantic.json?(.gz)", dfp_semantic_write, 0},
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

static const char ABOUT[] =
    "Writes a profile, or several as one run, for another tool. An output named *.gz is gzipped.\n"
    "\n"
    "  Format      Output's name        For\n"
    "  folded      *.folded             flamegraph.pl, grep and scripts\n"
    "  semantic    *.semantic.json      scripts: exact times and samples for each scope\n"
    "  pprof       *.pprof, *.pb.gz     go tool pprof\n"
    "  firefox     *.firefox.json       the Firefox Profiler\n"
    "  speedscope  *.speedscope.json    speedscope\n"
    "  chrome      *.trace.json         viewers of Chrome's trace events\n"
    "  pftrace     *.pftrace            Perfetto\n"
    "  callgrind   callgrind.out.*      KCachegrind, callgrind_annotate\n"
    "  pstats      *.pstats             Python's pstats, gprof2dot\n"
    "  dot         *.dot                Graphviz: a call graph\n"
    "  svg         *.svg                a browser: a flame graph\n"
    "  dfprofile   *.dfprofile          dfprof: converts, filters and merges\n"
    "  parquet     *.parquet (a folder) SQL engines\n";

struct request {
    struct cli_input input;
    dfp_text_array paths;
    const char *format, *output;
    bool redact, no_clobber;
    uint64_t node_limit;
    struct dfp_export_options options;
};

static const struct format *choose_format(const struct request *request, struct dfp_error *err)
{
    struct dfp_buffer names = {0};

    for (const struct format *format = formats; format < formats + DFP_COUNT(formats); format++)
        if (request->format
                ? !strcmp(request->format, format->name)
                : !fnmatch(format->output_names, dfp_basename(request->output), FNM_EXTMATCH | FNM_CASEFOLD))
            return format;
    for (size_t i = 0; i < DFP_COUNT(formats); i++)
        dfp_buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    if (!fnmatch("?(*.)html", request->format ? request->format : request->output, FNM_EXTMATCH))
        dfp_fail(err, -EINVAL, "'dfprof report' writes it", "HTML is not an export");
    else if (request->format)
        dfp_fail(err, -EINVAL, NULL, "there is no format '%s'; --format takes %s", request->format,
                 dfp_buffer_text(&names));
    else if (!strcmp(request->output, "-"))
        dfp_fail(err, -EINVAL, NULL, "name an output with -o, or add --format with one of %s",
                 dfp_buffer_text(&names));
    else
        dfp_fail(err, -EINVAL, NULL,
                 "the output's name, '%s', does not tell the format; add --format with one of %s",
                 request->output, dfp_buffer_text(&names));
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

static int write_gzipped(FILE *out, const struct request *request, const struct format *format,
                         const struct dfp_profile *profile, struct dfp_error *err)
{
    gzFile gzip = gzdopen(dup(fileno(out)), "wb");
    FILE *plain =
        gzip ? fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_to_gzip, .close = close_gzip})
             : NULL;
    int rc = plain ? format->write(plain, profile, &request->options, err) : 0;
    bool failed = !plain || ferror(plain);

    if (plain && fclose(plain) != 0)
        failed = true;
    if (rc == 0 && failed)
        rc = dfp_fail(err, -EIO, "free some space, or choose another output path", "cannot write %s: %s",
                      request->output, strerror(errno));
    return rc;
}

static int write_output(struct request *request, const struct format *format,
                        const struct dfp_profile *profile, struct dfp_error *err)
{
    bool gzipped = format->flags & ALWAYS_GZIPPED ||
                   (!(format->flags & NEVER_GZIPPED) && !fnmatch("*.gz", request->output, FNM_CASEFOLD));
    struct dfp_buffer notes = {0};
    struct dfp_output out;
    int rc = dfp_output_open(&out, request->output, request->no_clobber, err);

    if (rc < 0)
        return rc;
    request->options.notes = &notes;
    request->options.node_limit = (uint32_t)DFP_MIN(request->node_limit, UINT32_MAX);
    if (format->flags & BINARY && isatty(fileno(out.stream)))
        rc = dfp_fail(err, -EINVAL, "name a file with -o", "%s is binary, and the output is a terminal",
                      format->name);
    else if (gzipped)
        rc = write_gzipped(out.stream, request, format, profile, err);
    else
        rc = format->write(out.stream, profile, &request->options, err);
    rc = dfp_output_close(&out, rc, err);
    request->options.notes = NULL;
    if (rc == 0)
        cli_warn_lines(&notes);
    dfp_buffer_free(&notes);
    return rc;
}

static int export(struct request *request, struct dfp_error *err)
{
    const struct format *format = choose_format(request, err);
    const dfp_text_array *paths = &request->paths;
    struct dfp_profile profile;

    if (!format)
        return err->code;
    if (!format->write)
        return cli_export_parquet(
            &request->input, paths,
            (struct cli_parquet_options){request->output, request->redact, request->no_clobber}, err);
    int rc = cli_input_load(&request->input, paths->items, paths->len, &profile, err);
    if (rc == 0 && request->redact)
        dfp_profile_redact(&profile);
    if (rc == 0)
        rc = write_output(request, format, &profile, err);
    dfp_profile_deinit(&profile);
    return rc;
}

int cli_export(int argc, char **argv)
{
    struct request request = {.output = "-"};
    const struct cli_option options[] = {
        {"format", 'f', CLI_TEXT, &request.format, "FORMAT",
         "one of those above; else taken from the output's name"},
        {"output", 'o', CLI_TEXT, &request.output, "FILE", "where to write; - is stdout, the default"},
        {"no-clobber", 0, CLI_FLAG, &request.no_clobber, NULL, "refuse to replace an existing file"},
        {"scopes", 0, CLI_FLAG, &request.options.scopes, NULL, "put operations and phases above each stack"},
        {"redact", 0, CLI_FLAG, &request.redact, NULL, "remove the host, user, folders and arguments"},
        {"title", 0, CLI_TEXT, &request.options.title, "TEXT",
         "what viewers call it; else its name or command"},
        {"nodes", 0, CLI_COUNT, &request.node_limit, "N", "dot: the most functions to draw (80)"},
        {0}};
    const struct cli_syntax syntax = {.usage = "export FILE... [--format FORMAT] [-o OUTPUT] [options]",
                                      .about = ABOUT,
                                      .options = {options, cli_input_init(&request.input)}};
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &request.paths);
    int status = export(&request, &err) < 0 ? cli_fail(&err) : CLI_DONE;
    cli_input_deinit(&request.input);
    dfp_array_free(&request.paths);
    return status;
}
