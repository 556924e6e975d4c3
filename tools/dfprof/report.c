#include "report.h"

#include "base/memory.h"
#include "render/json/assembly.h"
#include "render/json/model.h"
#include "render/json/values.h"
#include "render/page/detail.h"
#include "render/page/page.h"
#include "source.h"
#include "symbols/code_reader.h"

#include <errno.h>
#include <string.h>

enum { DISASSEMBLED_FUNCTIONS = 10 };

/* Those of the profile's keys that --metadata-keys lets be listed. */
static dfp_text_array listed_keys(const struct report_options *options, const struct dfp_profile *profile)
{
    dfp_text_array keys = {0};

    dfp_each (meta, &profile->meta)
        if (report_lists_key(options, dfp_text(profile, meta->key)))
            dfp_push(&keys, dfp_text(profile, meta->key));
    if (options->metadata_keys && *options->metadata_keys && !keys.len)
        cli_warn("the profile has none of the keys '%s'; 'dfprof info' lists its own",
                 options->metadata_keys);
    return keys;
}

static json_t *hottest_instructions(const struct dfp_load_options *load, const struct dfp_profile *profile)
{
    struct dfp_code_reader *code = dfp_code_reader_open(&load->binaries, &load->symbol_dirs);
    struct dfp_arena arena = {0};
    json_t *json = dfp_json_assemblies(
        profile, dfp_hottest_assemblies(&arena, profile, DISASSEMBLED_FUNCTIONS, code, cli_read_source));

    dfp_arena_free(&arena);
    dfp_code_reader_close(code);
    return json;
}

/* The file's name is the title of a profile that has none. */
static json_t *report_data(const struct report_options *options, const struct cli_input *input,
                           struct dfp_profile *profile, const char *file)
{
    dfp_source_reader *read_source = options->source ? cli_read_source : NULL;
    /* Binaries cannot be found once their folders are redacted. */
    json_t *instructions =
        options->source && profile->series.len ? hottest_instructions(&input->load, profile) : json_array();
    struct dfp_model model;

    if (!options->json)
        dfp_page_add_wait_weights(profile);
    if (options->redact)
        dfp_model_init_redacted(&model, profile, read_source);
    else
        dfp_model_init(&model, profile, read_source);
    dfp_text_array keys = listed_keys(options, profile);
    json_t *data = dfp_json_model(&model, options->metadata_keys ? &keys : NULL);
    dfp_json_set(data, "instructions", instructions);
    if (!options->json) {
        struct dfp_page_detail detail;
        dfp_page_detail_init(&detail, profile, &model);
        data = json_pack("{so so so}", "model", data, "detail", dfp_page_detail_json(&model, &detail), "file",
                         dfp_json_text(profile, dfp_profile_text(profile, file)));
        dfp_page_detail_deinit(&detail);
    }
    dfp_array_free(&keys);
    dfp_model_deinit(&model);
    return data;
}

static int report_run(const struct report_options *options, const struct cli_input *input,
                      const struct dfp_run_files *run, struct dfp_error *err)
{
    struct dfp_profile profile;
    int rc = cli_input_load_run(input, run, &profile, err);

    if (rc >= 0) {
        json_t *data = report_data(options, input, &profile, options->redact ? "" : dfp_basename(run->name));
        rc = report_write(options, "single/main.js", data, err);
        json_decref(data);
    }
    dfp_profile_deinit(&profile);
    return rc;
}

static int report(const struct report_options *options, const struct cli_input *input,
                  const dfp_text_array *paths, struct dfp_error *err)
{
    if (options->new_side.len)
        return report_sides(options, input, paths, err);
    dfp_run_files_array runs = {0};
    int rc = cli_input_find_runs(input, paths->items, paths->len, &runs, err);

    if (rc >= 0 && runs.len == 1)
        rc = report_run(options, input, &runs.items[0], err);
    else if (rc >= 0)
        rc = report_runs(options, input, &runs, 0, err);
    dfp_run_files_free_all(&runs);
    return rc;
}

/* "runs/a.dfprofile" gives "a.html". */
static char *default_output(const dfp_text_array *paths)
{
    const char *name = paths->len == 1 ? dfp_basename(paths->items[0]) : "", *dot = strrchr(name, '.');

    if (!*name || strchr(".-", *name))
        return dfp_format("dfprof-report.html");
    return dfp_format("%.*s.html", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}

int cli_report(int argc, char **argv)
{
    struct report_options options = {0};
    const struct cli_option table[] = {
        {"output", 'o', CLI_TEXT, &options.output, "FILE", "where to write; - is stdout; default NAME.html"},
        {"vs", 0, CLI_OPERANDS, &options.new_side, "NEW...",
         "compare the runs before it with these, as diff does"},
        {"no-clobber", 0, CLI_FLAG, &options.no_clobber, NULL, "refuse to replace an existing file"},
        {"json", 0, CLI_FLAG, &options.json, NULL, "print the report's model, not a page"},
        {"source", 0, CLI_FLAG, &options.source, NULL,
         "embed the hottest functions' source and instructions"},
        {"redact", 0, CLI_FLAG, &options.redact, NULL, "remove the host, user, folders and arguments"},
        {"metadata-keys", 0, CLI_TEXT, &options.metadata_keys, "A,B", "list only these keys of the metadata"},
        {0}};
    struct cli_input input;
    const struct cli_syntax syntax = {
        .usage =
            "report FILE... [-o OUTPUT.html] [options]\n       dfprof report BASE... --vs NEW... [options]",
        .about = "Writes one HTML file that opens offline: the ranked operations, findings, flame graph,\n"
                 "timeline, call graph and source lines. Several runs are compared with the first.\n",
        .options = {table, cli_input_init(&input)}};
    dfp_text_array paths = {0};
    struct dfp_error err;
    char *chosen = NULL;

    cli_parse(&syntax, argc, argv, &paths);
    if (!options.output && !options.json) {
        options.output = chosen = default_output(&paths);
        options.no_clobber |= !dfp_is_page(chosen);
    }
    options.output = options.output ? options.output : "-";
    int rc = paths.len ? report(&options, &input, &paths, &err)
                       : dfp_fail(&err, -EINVAL, "see 'dfprof report --help'", "name a profile to report on");
    if (rc >= 0 && chosen) {
        dfp_text_print(stdout, chosen);
        putchar('\n');
    }
    free(chosen);
    cli_input_deinit(&input);
    dfp_array_free(&paths);
    dfp_array_free(&options.new_side);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
