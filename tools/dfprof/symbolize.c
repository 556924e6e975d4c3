#include "symbols/symbolize.h"

#include "artifact/writer.h"
#include "base/file.h"
#include "base/text.h"
#include "input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct request {
    dfp_text_array files, binaries;
    struct dfp_symbol_options symbols;
    const char *output;
};

static int check(const struct request *request, struct dfp_error *err)
{
    const char *servers = getenv("DEBUGINFOD_URLS");

    if (!request->files.len)
        return dfp_fail(err, -EINVAL, "see 'dfprof symbolize --help'", "no profile was named");
    if (!request->output)
        return dfp_fail(err, -EINVAL, "add -o FILE", "symbolize writes a new profile, and needs its name");
    if (!strcmp(request->output, "-") && isatty(STDOUT_FILENO))
        return dfp_fail(err, -EINVAL, "redirect the output, or name a file", "a profile is not text");
    if (request->symbols.debuginfod && (!servers || !*servers))
        return dfp_fail(err, -EINVAL, "set DEBUGINFOD_URLS to your distribution's server, or your own",
                        "--debuginfod has no server to ask");
    dfp_each (binary, &request->binaries)
        dfp_protect_input(*binary);
    return 0;
}

static int save(const struct dfp_profile *profile, const char *path, struct dfp_error *err)
{
    struct dfp_output out;
    int rc = dfp_output_open(&out, path, false, err);

    return rc ? rc : dfp_output_close(&out, dfp_artifact_write(fileno(out.stream), path, profile, err), err);
}

static void summarise(const struct dfp_symbolize_counts *counts)
{
    if (counts->modules)
        cli_warn("found more for %u %s, and named %s addresses", counts->modules,
                 counts->modules == 1 ? "binary" : "binaries", dfp_count_text(counts->named).text);
    else
        cli_warn("found no new names");
    if (counts->unresolved)
        cli_warn("%s addresses have no name; 'dfprof libs' shows where they are",
                 dfp_count_text(counts->unresolved).text);
}

static int symbolize(const struct request *request, struct dfp_error *err)
{
    struct dfp_symbolize_counts counts;
    struct dfp_profile profile;
    struct cli_input input;

    cli_input_init(&input);
    int rc = cli_input_load(&input, request->files.items, request->files.len, &profile, err);
    rc = rc < 0 ? rc : dfp_symbolize(&profile, &request->binaries, &request->symbols, &counts, err);
    rc = rc < 0 ? rc : save(&profile, request->output, err);
    if (rc >= 0)
        summarise(&counts);
    dfp_profile_deinit(&profile);
    cli_input_deinit(&input);
    return rc;
}

int cli_symbolize(int argc, char **argv)
{
    struct request request = {0};
    const struct cli_option options[] = {
        {"output", 'o', CLI_TEXT, &request.output, "FILE", "the new .dfprofile"},
        {"binary", 0, CLI_LIST, &request.binaries, "FILE",
         "a profiled program or library, or its debug file"},
        {"symbol-dir", 0, CLI_LIST, &request.symbols.symbol_dirs, "DIR", "a folder of such files"},
        {"debuginfod", 0, CLI_FLAG, &request.symbols.debuginfod, NULL,
         "also ask the servers in DEBUGINFOD_URLS"},
        {0}};
    const struct cli_syntax syntax = {
        .usage = "symbolize FILE... [--binary FILE] [--symbol-dir DIR] [--debuginfod] -o OUT",
        .about =
            "Copies a profile, adding the names, inlined frames and lines that were missing when it was\n"
            "recorded. Every file is checked by build id.\n",
        .options = {options}};
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &request.files);
    int rc = check(&request, &err);
    rc = rc < 0 ? rc : symbolize(&request, &err);
    dfp_array_free(&request.files);
    dfp_array_free(&request.binaries);
    dfp_array_free(&request.symbols.symbol_dirs);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
