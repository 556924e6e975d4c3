#include "formats/write/export.h"

#include "analysis/calls/restored.h"
#include "base/memory.h"
#include "input.h"
#include "profile/redact.h"
#include "sql.h"

static const char ABOUT[] =
    "Writes a profile, or several as one run, for another tool. An output named *.gz is gzipped.\n"
    "\n"
    "  Format      Output's name        For\n"
    "  folded      *.folded             flamegraph.pl, grep and scripts\n"
    "  semantic    *.semantic.json      scripts: exact times and samples for each scope\n"
    "  pprof       *.pprof, *.pb.gz     go tool pprof\n"
    "  otlp        *.otlp               OpenTelemetry's tools; 'dfprof push' sends it\n"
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
    bool redact, no_clobber, mark_restored;
    uint64_t node_limit;
    struct dfp_export_options options;
};

static int export(struct request *request, struct dfp_error *err)
{
    const struct dfp_export_format *format = dfp_export_format_for(request->format, request->output, err);
    struct dfp_buffer notes = {0};
    const dfp_text_array *paths = &request->paths;
    struct dfp_profile profile;

    if (!format)
        return err->code;
    if (!format->write)
        return cli_export_parquet(
            &request->input, paths,
            (struct cli_parquet_options){request->output, request->redact, request->no_clobber}, err);
    int rc = cli_input_load(&request->input, paths->items, paths->len, &profile, err);
    if (rc == 0 && request->mark_restored)
        dfp_rename_restored_frames(&profile);
    if (rc == 0 && request->redact)
        dfp_profile_redact(&profile);
    struct dfp_export_options options = request->options;
    options.notes = &notes;
    options.node_limit = (uint32_t)DFP_MIN(request->node_limit, UINT32_MAX);
    if (rc == 0)
        rc = dfp_export(request->output, request->no_clobber, format, &profile, &options, err);
    if (rc == 0)
        cli_warn_lines(&notes);
    dfp_buffer_free(&notes);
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
        {"mark-restored", 0, CLI_FLAG, &request.mark_restored, NULL,
         "add [restored] to the names of frames that tail calls left out"},
        {"title", 0, CLI_TEXT, &request.options.title, "TEXT",
         "what viewers call it; else its name or command"},
        {"service", 0, CLI_TEXT, &request.options.store.service, "NAME",
         "otlp: the service; else the program"},
        {"label", 0, CLI_LIST, &request.options.store.labels, "KEY=VALUE", "otlp: an attribute of the whole"},
        {"tag-label", 0, CLI_LIST, &request.options.store.tags, "KEY", "otlp: make this tag an attribute"},
        {"nodes", 0, CLI_COUNT, &request.node_limit, "N", "dot: the most functions to draw (80)"},
        {0}};
    const struct cli_syntax syntax = {.usage = "export FILE... [--format FORMAT] [-o OUTPUT] [options]",
                                      .about = ABOUT,
                                      .options = {options, cli_input_init(&request.input)}};
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &request.paths);
    int status = export(&request, &err) < 0 ? cli_fail(&err) : CLI_DONE;
    cli_input_deinit(&request.input);
    dfp_array_free(&request.options.store.labels);
    dfp_array_free(&request.options.store.tags);
    dfp_array_free(&request.paths);
    return status;
}
