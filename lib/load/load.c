#include "load/load.h"

#include "artifact/reader.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/read/formats.h"
#include "load/files.h"
#include "load/pieces.h"
#include "profile/code.h"
#include "profile/merge.h"
#include "symbols/symbolize.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { NAMED_INCOMPLETE_FILES = 5, LARGE_RUN_BYTES = 1 << 20, SUMMED_RUN_BYTES = 16 << 20 };

struct loader {
    struct dfp_merge *merge;
    dfp_warning_array *warnings;
    bool waits_for_writers, sums;
    uint32_t incomplete_files;
    dfp_clock_spans spans; /* of every file */
};

void dfp_load_options_deinit(struct dfp_load_options *options)
{
    dfp_array_free(&options->filter.tags);
    dfp_array_free(&options->filter.include);
    dfp_array_free(&options->filter.exclude);
    dfp_array_free(&options->own);
    dfp_array_free(&options->not_own);
    dfp_array_free(&options->binaries);
    dfp_array_free(&options->symbol_dirs);
}

static int import(struct loader *loader, const struct dfp_buffer *bytes, const char *path,
                  struct dfp_profile *profile, struct dfp_error *err)
{
    if (dfp_import(bytes->data, bytes->len, profile, err) < 0)
        return dfp_fail(err, err->code, err->remedy, "%s: %s", path, err->cause);
    dfp_each (notice, &profile->notices)
        dfp_push(loader->warnings, dfp_format("%s: %s", path, dfp_text(profile, notice->text)));
    return 0;
}

static int load_file(struct loader *loader, const char *path, struct dfp_error *err)
{
    struct dfp_file file;
    struct dfp_part part;
    int rc = (loader->waits_for_writers ? dfp_file_read : dfp_file_read_now)(&file, path, err);
    bool ours = dfp_artifact_detect(file.bytes.data, file.bytes.len);

    dfp_part_init(&part);
    part.sums = loader->sums;
    if (rc == 0)
        rc = ours ? dfp_artifact_read(file.bytes.data, file.bytes.len, path, &part, NULL, err)
                  : import(loader, &file.bytes, path, &part.profile, err);
    dfp_buffer_free(&file.bytes);
    if (rc == 0 && ours && !part.profile.capture.complete &&
        ++loader->incomplete_files <= NAMED_INCOMPLETE_FILES)
        dfp_push(loader->warnings, dfp_format("%s is incomplete: %s; what it holds so far is shown", path,
                                              file.being_written ? "it is still being recorded"
                                                                 : "it was cut, or its capture never ended"));
    dfp_add_profile_spans(&loader->spans, &part.profile);
    if (rc == 0)
        rc = dfp_merge_add(loader->merge, &part, path, err);
    dfp_part_deinit(&part);
    return rc;
}

static int refuse_repeats(const dfp_text_array *paths, struct dfp_error *err)
{
    struct dfp_map seen = {0};
    struct stat info;
    int rc = 0;

    dfp_each (path, paths)
        if (rc == 0 && stat(*path, &info) == 0 && (*dfp_map_slot(&seen, info.st_dev, info.st_ino))++)
            rc = dfp_fail(err, -EINVAL, "name each file once", "%s is given twice, and would count twice",
                          *path);
    dfp_map_free(&seen);
    return rc;
}

static uint64_t size_of_files(const dfp_text_array *paths)
{
    struct stat info;
    uint64_t bytes = 0;

    dfp_each (path, paths)
        bytes += stat(*path, &info) == 0 ? (uint64_t)info.st_size : 0;
    return bytes;
}

static int load_files(struct loader *loader, const dfp_text_array *paths, struct dfp_profile *profile,
                      struct dfp_error *err)
{
    struct dfp_buffer lines = {0};
    int rc = refuse_repeats(paths, err);

    uint64_t bytes = size_of_files(paths);
    if (bytes >= LARGE_RUN_BYTES)
        dfp_expect_large_tables();
    loader->sums = loader->sums && bytes >= SUMMED_RUN_BYTES;
    loader->merge = dfp_merge_open();
    dfp_each (path, paths)
        rc = rc < 0 ? rc : load_file(loader, *path, err);
    rc = rc < 0 ? rc : dfp_merge_finish(loader->merge, profile, &lines, err);
    /* One capture's steps do not hold for the next, which began by the clock as it then was. */
    if (rc == 0 && dfp_profile_meta(profile, DFP_META_CLOCK_STEPS, false))
        dfp_set_clock_spans(profile, &loader->spans);
    if (loader->incomplete_files > NAMED_INCOMPLETE_FILES)
        dfp_push(loader->warnings, dfp_format("%u files are incomplete in all", loader->incomplete_files));
    for (char *rest = (char *)dfp_buffer_text(&lines), *line; (line = strsep(&rest, "\n"));)
        if (*line)
            dfp_push(loader->warnings, dfp_format("%s", line));
    dfp_buffer_free(&lines);
    dfp_merge_close(loader->merge);
    return rc;
}

/* One that matches nothing is only a warning, as it may be meant for another of several runs. */
static void mark_code(struct dfp_profile *profile, const dfp_text_array *patterns, bool own,
                      dfp_warning_array *warnings)
{
    dfp_each (pattern, patterns)
        if (!dfp_profile_mark_code(profile, *pattern, own))
            dfp_push(warnings, dfp_format("no function, source file or binary matches --%sown '%s'",
                                          own ? "" : "not-", *pattern));
}

/* Loads the files that the window needs, and sets the filter's times to it. */
static int load_window(const struct dfp_load_options *options, const struct dfp_run_files *run,
                       struct dfp_profile *profile, struct dfp_filter *filter, dfp_warning_array *warnings,
                       struct dfp_error *err)
{
    bool has_window = dfp_window_is_set(&options->window), by_pieces = has_window && dfp_run_is_rotated(run);
    struct loader loader = {
        .warnings = warnings, .waits_for_writers = !by_pieces, .sums = options->ignores_times && !has_window};
    struct dfp_window_request request;
    struct dfp_window window = {0};
    dfp_text_array pieces = {0};
    int rc = dfp_window_parse(&options->window, &request, err);

    if (rc == 0 && by_pieces)
        rc = dfp_choose_pieces(run, &request, &window, &pieces, warnings, err);
    rc = rc < 0 ? rc : load_files(&loader, by_pieces ? &pieces : &run->paths, profile, err);
    int64_t origin_ns = DFP_MAX(dfp_steady_ns(profile, 0), 0);
    if (rc == 0 && !by_pieces)
        rc = dfp_window_resolve(&request, &loader.spans, origin_ns, &window, warnings, err);
    filter->from_ns = window.from_ns > origin_ns ? (uint64_t)(window.from_ns - origin_ns) : 0;
    filter->to_ns = window.to_ns == INT64_MAX  ? 0
                    : window.to_ns > origin_ns ? (uint64_t)(window.to_ns - origin_ns)
                                               : 1;
    dfp_array_free(&loader.spans);
    dfp_array_free(&pieces);
    return rc;
}

static int choose_runs(const struct dfp_load_options *options, struct dfp_run_choice *choice,
                       struct dfp_error *err)
{
    struct dfp_window_request request;
    int rc = dfp_window_parse(&options->window, &request, err);

    *choice = (struct dfp_run_choice){options->ranks, dfp_window_uses_clock(&request)};
    return rc;
}

int dfp_find_runs(const struct dfp_load_options *options, const char *const *paths, size_t count,
                  dfp_run_files_array *runs, struct dfp_error *err)
{
    struct dfp_run_choice choice;
    int rc = choose_runs(options, &choice, err);

    return rc < 0 ? rc : dfp_run_files_split(paths, count, choice, runs, err);
}

int dfp_load_run(const struct dfp_load_options *options, const struct dfp_run_files *run,
                 struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err)
{
    struct dfp_filter filter = options->filter;

    dfp_profile_init(profile);
    int rc = load_window(options, run, profile, &filter, warnings, err);
    if (rc == 0 && run->missing) {
        char *text = dfp_format("missing %s", run->missing);
        dfp_push(warnings, dfp_format("%s: %s", run->name, text));
        dfp_push(&profile->notices, (struct dfp_notice){.text = dfp_profile_text(profile, text)});
        dfp_profile_set_meta(profile, "missing_ranks", run->missing, false);
        free(text);
    }
    dfp_each (binary, &options->binaries)
        dfp_protect_input(*binary);
    if (rc == 0 && (options->binaries.len || options->symbol_dirs.len))
        rc = dfp_symbolize(profile, &options->binaries,
                           &(struct dfp_symbol_options){.symbol_dirs = options->symbol_dirs}, NULL, err);
    rc = rc < 0 ? rc : dfp_profile_select(profile, &filter, err);
    if (rc < 0)
        return rc;
    mark_code(profile, &options->own, true, warnings);
    mark_code(profile, &options->not_own, false, warnings);
    dfp_profile_fold(profile, options->folding);
    return dfp_profile_select_weight(profile, options->weight, err);
}

int dfp_load(const struct dfp_load_options *options, const char *const *paths, size_t count,
             struct dfp_profile *profile, dfp_warning_array *warnings, struct dfp_error *err)
{
    struct dfp_run_files run = {0};
    struct dfp_run_choice choice;
    int rc = choose_runs(options, &choice, err);

    rc = rc < 0 ? rc : dfp_run_files_find(paths, count, choice, &run, err);
    if (rc < 0)
        dfp_profile_init(profile);
    else
        rc = dfp_load_run(options, &run, profile, warnings, err);
    dfp_run_files_deinit(&run);
    return rc;
}
