#include "formats/export.h"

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

static int write_dfprofile(FILE *out, const struct dfp_profile *profile,
                           const struct dfp_export_options *options, struct dfp_error *err)
{
    (void)options;
    return dfp_artifact_write(fileno(out), "the output", profile, err);
}

static const struct format {
    const char *name;
    const char *output_names; /* a pattern for fnmatch; the first format that matches is taken */
    dfp_export_fn *write;     /* NULL for Parquet, which keeps profiles apart and fills a folder */
    bool binary;
} formats[] = {
    {"folded", "*.@(folded|collapsed)", dfp_folded_write, false},
    {"semantic", "?(*.)semantic.json", dfp_semantic_write, false},
    {"dfprofile", "*.dfprofile", write_dfprofile, true},
    {"parquet", "*.parquet", NULL, true},
};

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
    if (request->format)
        dfp_fail(err, -EINVAL, NULL, "there is no format '%s'; --format takes %s", request->format,
                 dfp_buffer_text(&names));
    else
        dfp_fail(err, -EINVAL, NULL,
                 "the output's name, '%s', does not tell the format; add --format with one of %s",
                 request->output, dfp_buffer_text(&names));
    dfp_buffer_free(&names);
    return NULL;
}

static int write_output(struct request *request, const struct format *format,
                        const struct dfp_profile *profile, struct dfp_error *err)
{
    struct dfp_output out;
    int rc = dfp_output_open(&out, request->output, request->no_clobber, err);

    if (rc < 0)
        return rc;
    if (format->binary && isatty(fileno(out.stream)))
        rc = dfp_fail(err, -EINVAL, "name a file with -o", "%s is binary, and the output is a terminal",
                      format->name);
    else
        rc = format->write(out.stream, profile, &request->options, err);
    return dfp_output_close(&out, rc, err);
}

static int export(struct request *request, struct dfp_error *err)
{
    const struct format *format = choose_format(request, err);
    const dfp_text_array *paths = &request->paths;
    struct dfp_profile profile;

    if (!format || cli_refuse_overwrite(request->output, paths->items, paths->len, err) < 0)
        return err->code;
    if (!format->write)
        return cli_export_parquet(
            &request->input, paths,
            (struct cli_parquet_options){request->output, request->redact, request->no_clobber}, err);
    int rc = cli_input_load(&request->input, paths->items, paths->len, &profile, err);
    if (rc == 0 && request->redact)
        dfp_profile_redact(&profile);
    request->options.node_limit = (uint32_t)DFP_MIN(request->node_limit, UINT32_MAX);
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
        {0}};
    const struct cli_syntax syntax = {.usage = "export FILE... [--format FORMAT] [-o OUTPUT] [options]",
                                      .about = "Writes a profile, or several as one run, for another tool.\n",
                                      .options = {options, cli_input_init(&request.input)}};
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &request.paths);
    int status = export(&request, &err) < 0 ? cli_fail(&err) : CLI_DONE;
    cli_input_deinit(&request.input);
    dfp_array_free(&request.paths);
    return status;
}
