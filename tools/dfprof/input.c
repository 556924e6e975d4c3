#include "input.h"

#include "artifact/reader.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "folder.h"
#include "formats/read/formats.h"
#include "profile/merge.h"
#include "symbols/symbolize.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITER_PATIENCE_NS (3 * DFP_SECOND)
enum { NAMED_INCOMPLETE_FILES = 5 };

const struct cli_option *cli_input_init(struct cli_input *input)
{
    struct dfp_filter *filter = &input->filter;
    const struct cli_option options[] = {
        {"scope", 0, CLI_TEXT, &filter->scope, "NAME", "only this scope, or path such as query/parse"},
        {"tag", 0, CLI_LIST, &filter->tags, "KEY[=VALUE]", "only scopes with this tag"},
        {"result", 0, CLI_TEXT, &filter->result, "TEXT", "only scopes that ended with this result"},
        {"slower-than", 0, CLI_DURATION, &filter->slower_than_ns, "TIME", "only operations slower than this"},
        {"thread", 0, CLI_TEXT, &filter->thread, "NAME|TID|hottest", "only this thread"},
        {"pid", 0, CLI_COUNT, &filter->pid, "PID", "only this process"},
        {"from", 0, CLI_DURATION, &filter->from_ns, "TIME", "only from this time, such as 1.5s"},
        {"to", 0, CLI_DURATION, &filter->to_ns, "TIME", "only up to this time"},
        {"include", 0, CLI_LIST, &filter->include, "FUNCTION", "only stacks that hold a matching function"},
        {"exclude", 0, CLI_LIST, &filter->exclude, "FUNCTION", "leave out stacks that hold one"},
        {"ranks", 0, CLI_TEXT, &input->ranks, "LIST", "only these MPI ranks, such as 0,2-5"},
        {"weight", 0, CLI_TEXT, &input->sample_type, "NAME", "cpu, blocked, runnable, wall or a counter"},
        {"sample-type", 0, CLI_TEXT, &input->sample_type, "NAME", "the same, for a pprof's sample types"},
        {"binary", 0, CLI_LIST, &input->binaries, "FILE", "name raw addresses from this binary"},
        {"symbol-dir", 0, CLI_LIST, &input->symbol_dirs, "DIR", "look here for binaries and debug files"},
        {0}};

    _Static_assert(sizeof options <= sizeof input->options, "the table of options must fit");
    *input = (struct cli_input){0};
    return memcpy(input->options, options, sizeof options);
}

void cli_input_deinit(struct cli_input *input)
{
    dfp_array_free(&input->filter.tags);
    dfp_array_free(&input->filter.include);
    dfp_array_free(&input->filter.exclude);
    dfp_array_free(&input->binaries);
    dfp_array_free(&input->symbol_dirs);
}

void cli_warn_lines(struct dfp_buffer *lines)
{
    for (char *rest = (char *)dfp_buffer_text(lines), *line; (line = strsep(&rest, "\n"));)
        if (*line)
            cli_warn("%s", line);
}

static int name_the_file(const char *path, struct dfp_error *err)
{
    return dfp_fail(err, err->code, err->remedy, "%s: %s", path, err->cause);
}

int cli_file_read(struct cli_file *file, const char *path, struct dfp_error *err)
{
    static uint64_t deadline_ns; /* one wait serves all of a command's files */
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);

    *file = (struct cli_file){0};
    if (fd < 0) {
        int code = errno;
        if (dfp_refuse_link(path, err) < 0)
            return err->code;
        return dfp_fail(err, -code, NULL, "cannot open %s: %s", path, strerror(code));
    }
    if (dfp_artifact_await_writer(fd, 0)) {
        deadline_ns = deadline_ns ? deadline_ns : dfp_now_ns() + WRITER_PATIENCE_NS;
        file->being_written = dfp_artifact_await_writer(fd, deadline_ns);
    }
    /* Our own files have no limit. A pipe cannot be looked at first, and gets the foreign one. */
    char magic[8];
    bool ours = pread(fd, magic, sizeof magic, 0) == sizeof magic && dfp_artifact_detect(magic, sizeof magic);
    int rc = dfp_read_fd(fd, path, ours ? SIZE_MAX : DFP_IMPORT_MAX_BYTES, &file->bytes, err);
    if (!is_stdin)
        close(fd);
    if (rc == 0 && dfp_gunzip(&file->bytes, err) < 0)
        return name_the_file(path, err);
    if (rc == 0 && !file->bytes.len && file->being_written)
        return dfp_fail(err, -EAGAIN, "try again in a moment", "%s is being recorded, and is still empty",
                        path);
    return rc;
}

static int import(const struct dfp_buffer *bytes, const char *path, struct dfp_profile *profile,
                  struct dfp_error *err)
{
    if (dfp_import(bytes->data, bytes->len, profile, err) < 0)
        return name_the_file(path, err);
    dfp_each (notice, &profile->notices)
        cli_warn("%s: %s", path, dfp_text(profile, notice->text));
    return 0;
}

static int load_file(struct dfp_merge *merge, const char *path, uint32_t *incomplete, struct dfp_error *err)
{
    struct cli_file file;
    struct dfp_part part;
    int rc = cli_file_read(&file, path, err);
    bool ours = dfp_artifact_detect(file.bytes.data, file.bytes.len);

    dfp_part_init(&part);
    if (rc == 0)
        rc = ours ? dfp_artifact_read(file.bytes.data, file.bytes.len, path, &part, NULL, err)
                  : import(&file.bytes, path, &part.profile, err);
    dfp_buffer_free(&file.bytes);
    if (rc == 0 && ours && !part.profile.capture.complete && ++*incomplete <= NAMED_INCOMPLETE_FILES)
        cli_warn("%s is incomplete: %s; what it holds so far is shown", path,
                 file.being_written ? "it is still being recorded"
                                    : "it was cut, or its capture never ended");
    if (rc == 0)
        rc = dfp_merge_add(merge, &part, path, err);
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

static int load_files(const dfp_text_array *paths, struct dfp_profile *profile, struct dfp_error *err)
{
    struct dfp_merge *merge = dfp_merge_open();
    struct dfp_buffer warnings = {0};
    uint32_t incomplete = 0;
    int rc = refuse_repeats(paths, err);

    dfp_each (path, paths)
        rc = rc < 0 ? rc : load_file(merge, *path, &incomplete, err);
    rc = rc < 0 ? rc : dfp_merge_finish(merge, profile, &warnings, err);
    if (incomplete > NAMED_INCOMPLETE_FILES)
        cli_warn("%u files are incomplete in all", incomplete);
    cli_warn_lines(&warnings);
    dfp_buffer_free(&warnings);
    dfp_merge_close(merge);
    return rc;
}

int cli_input_load_run(const struct cli_input *input, const struct cli_run *run, struct dfp_profile *profile,
                       struct dfp_error *err)
{
    dfp_profile_init(profile);
    int rc = load_files(&run->paths, profile, err);

    if (rc == 0 && run->missing) {
        char *text = dfp_format("missing %s", run->missing);
        cli_warn("%s: %s", run->name, text);
        dfp_push(&profile->notices, (struct dfp_notice){.text = dfp_profile_text(profile, text)});
        free(text);
    }
    if (rc == 0 && (input->binaries.len || input->symbol_dirs.len))
        rc = dfp_symbolize(profile, &input->binaries,
                           &(struct dfp_symbol_options){.symbol_dirs = input->symbol_dirs}, NULL, err);
    rc = rc < 0 ? rc : dfp_profile_select(profile, &input->filter, err);
    return rc < 0 ? rc : dfp_profile_select_weight(profile, input->sample_type, err);
}

int cli_input_load(const struct cli_input *input, const char *const *paths, size_t count,
                   struct dfp_profile *profile, struct dfp_error *err)
{
    struct cli_run run;
    int rc = cli_run_find(paths, count, input->ranks, &run, err);

    if (rc < 0)
        dfp_profile_init(profile);
    else
        rc = cli_input_load_run(input, &run, profile, err);
    cli_run_deinit(&run);
    return rc;
}

int cli_refuse_overwrite(const char *output, const char *const *paths, size_t count, struct dfp_error *err)
{
    struct stat target, source;
    dfp_text_array files = {0};
    struct dfp_error ignored;
    int rc = 0;

    if (stat(output, &target) < 0 || !S_ISREG(target.st_mode))
        return 0;
    for (size_t i = 0; i < count; i++)
        cli_list_profiles(paths[i], &files, &ignored);
    dfp_each (path, &files) {
        if (stat(*path, &source) == 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino)
            rc = dfp_fail(err, -EINVAL, "choose another output path", "%s is one of the inputs", output);
        free((char *)*path);
    }
    dfp_array_free(&files);
    return rc;
}
