#include "record/messages.h"

#include "base/memory.h"
#include "base/text.h"
#include "sampler/proc.h"

#include <sys/stat.h>

static void append_count(struct dfp_buffer *text, uint64_t count, const char *noun, uint64_t missed,
                         const char *how)
{
    dfp_buffer_printf(text, "%s %s%s", dfp_count_text((int64_t)count).text, noun, count == 1 ? "" : "s");
    if (missed)
        dfp_buffer_printf(text, " (%s more %s)", dfp_count_text((int64_t)missed).text, how);
}

char *dfp_progress_text(const struct dfp_progress *progress)
{
    struct dfp_buffer text = {0};

    append_count(&text, progress->samples, "sample", progress->lost_samples, "lost");
    if (progress->scopes || progress->dropped_scopes) {
        dfp_buffer_printf(&text, " and ");
        append_count(&text, progress->scopes, "scope", progress->dropped_scopes, "dropped");
    }
    dfp_buffer_printf(&text, " in %s", dfp_duration_text((double)progress->elapsed_ns).text);
    return (char *)dfp_buffer_text(&text);
}

/* The first `len` bytes of a path: from here where it can be, and as a shell would take it. */
static char *path_to_type(const char *directory, const char *path, size_t len)
{
    const char *rest = *directory && strstr(path, directory) == path ? path + strlen(directory) : "";
    size_t skip = rest[0] == '/' && rest[1] != '-' ? (size_t)(rest + 1 - path) : 0;
    char *shorter = dfp_format("%.*s", (int)(len - skip), path + skip);
    char *typed = dfp_quote_command(&(const char *){*shorter ? shorter : "."}, 1);
    free(shorter);
    return typed;
}

char *dfp_recorded_text(const struct dfp_recorded *recorded, bool names_file)
{
    const char *path = recorded->reply->artifact_path;
    char *progress = dfp_progress_text(&recorded->reply->progress);
    struct stat status;

    if (!names_file || stat(path, &status) < 0)
        return progress;
    char *file = path_to_type(recorded->directory, path, strlen(path));
    char *text =
        dfp_format("%s; wrote %s (%s)", progress, file, dfp_size_text((uint64_t)status.st_size).text);
    free(file);
    free(progress);
    return text;
}

char *dfp_next_step_text(const struct dfp_recorded *recorded, bool in_pieces)
{
    const struct dfp_reply *reply = recorded->reply;
    const char *path = reply->artifact_path;
    bool by_folder = recorded->rank >= 0 || in_pieces;

    if (recorded->rank > 0) /* ranks are read together, and one is enough to say so */
        return NULL;
    char *typed = path_to_type(recorded->directory, path,
                               by_folder ? (size_t)(dfp_basename(path) - path) : strlen(path));
    char *report = path_to_type(recorded->directory, reply->report_path, strlen(reply->report_path));
    char *text =
        by_folder
            ? dfp_format("dfprof inspect %s    (a folder that holds one run's files is read as one)", typed)
        : *reply->report_path && !reply->progress.processes
            ? dfp_format("open %s, or run 'dfprof inspect %s'", report, typed)
            : dfp_format("dfprof inspect %s    or: dfprof report %s -o report.html", typed, typed);
    free(report);
    free(typed);
    return text;
}
