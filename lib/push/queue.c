#include "push/queue.h"

#include "artifact/reader.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "load/files.h"
#include "load/load.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* It is the same in every run, as what is stored must be. */
static uint32_t checksum(const char *text)
{
    return (uint32_t)crc32_z(0, (const uint8_t *)text, strlen(text));
}

static char *printable(const char *text)
{
    struct dfp_buffer safe = {0};

    dfp_text_printable(&safe, text);
    return (char *)dfp_buffer_text(&safe);
}

int dfp_queue_open(struct dfp_queue *queue, const char *operand, const char *store, const char *state_dir,
                   struct dfp_error *err)
{
    struct stat status;

    *queue = (struct dfp_queue){0};
    if (stat(operand, &status) != 0)
        return dfp_fail(err, -errno, NULL, "cannot open %s: %s", operand, strerror(errno));
    if (!S_ISDIR(status.st_mode)) {
        dfp_push(&queue->journal.entries,
                 (struct dfp_entry){.name = printable(operand),
                                    .path = dfp_format("%s", operand),
                                    .mtime_ns = (uint64_t)status.st_mtim.tv_sec * DFP_SECOND});
        return 0;
    }
    char *folder = state_dir ? realpath(operand, NULL) : NULL;
    char *path = state_dir ? dfp_format("%s/dfprof-push-%08x-%08x", state_dir, checksum(store),
                                        checksum(folder ? folder : operand))
                           : dfp_format("%s/.dfprof-push-%08x", operand, checksum(store));
    queue->folder = operand;
    dfp_make_parents(path);
    int rc = dfp_journal_open(&queue->journal, path, err);
    free(path);
    free(folder);
    return rc;
}

void dfp_queue_close(struct dfp_queue *queue)
{
    dfp_journal_close(&queue->journal);
}

/* ---- New files ---- */

/* A collector creates a file just before it locks it, so an empty one is not finished either. */
static bool is_finished(const char *path, const struct stat *status)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool finished = status->st_size > 0 && (fd < 0 || !dfp_artifact_await_writer(fd, 0));

    if (fd >= 0)
        close(fd);
    return finished;
}

/* By its capture and its number, or else by when it starts, so that it is the same file once it is renamed or
 * gzipped, and another when a restarted service writes to its name. Failing that, by its name, size and time.
 */
static void identify(struct dfp_entry *entry, const char *path)
{
    struct dfp_profile head;
    struct dfp_error ignored;
    dfp_warning_array warnings = {0};

    dfp_profile_init(&head);
    int rc = dfp_artifact_peek(path, &head, &ignored);
    if (rc < 0) {
        dfp_profile_deinit(&head);
        rc = dfp_load(&(struct dfp_load_options){0}, &path, 1, &head, &warnings, &ignored);
    }
    const char *piece = dfp_profile_meta(&head, "piece", false),
               *rank = dfp_profile_meta(&head, "rank", false);
    const char *id = dfp_profile_meta(&head, "capture_id", false);
    if (rc == 0 && id && piece && dfp_parse_count(piece, &entry->piece))
        entry->capture = ((uint64_t)checksum(id) << 32 | checksum(rank ? rank : "")) ^
                         (uint64_t)head.capture.start_unix_ns;
    else if (rc == 0 && head.capture.start_unix_ns > 0)
        entry->capture = (uint64_t)head.capture.start_unix_ns + head.capture.from_ns;
    else
        entry->capture = entry->mtime_ns ^ entry->size_and_name;
    dfp_warnings_free(&warnings);
    dfp_profile_deinit(&head);
}

/* Pieces come in order, so one that skips a number shows that others came and went while nobody looked. */
static void tell_of_gap(const struct dfp_queue *queue, const struct dfp_entry *added, dfp_say_fn *say)
{
    uint64_t latest = 0;

    dfp_each (entry, &queue->journal.entries)
        latest = entry->capture == added->capture ? DFP_MAX(latest, entry->piece) : latest;
    if (added->piece > latest && added->piece - latest == 2)
        say("%s: piece %" PRIu64 ", before %s, was removed before it was sent", queue->folder, latest + 1,
            added->name);
    else if (added->piece > latest && added->piece - latest > 2)
        say("%s: pieces %" PRIu64 " to %" PRIu64 ", before %s, were removed before they were sent",
            queue->folder, latest + 1, added->piece - 1, added->name);
}

static int add_file(struct dfp_queue *queue, struct dfp_entry seen, const char *path, dfp_say_fn *say,
                    struct dfp_error *err)
{
    dfp_entries *entries = &queue->journal.entries;
    struct dfp_entry *entry = NULL;

    identify(&seen, path);
    dfp_each (known, entries)
        entry = known->capture == seen.capture && known->piece == seen.piece ? known : entry;
    if (entry && entry->path) /* a second copy */
        return 0;
    seen.name = printable(dfp_basename(path));
    seen.path = dfp_format("%s", path);
    if (entry) {
        seen.state = entry->state == DFP_SENT ? DFP_SENT : DFP_WAITING;
        seen.rows = entry->rows;
        seen.parts = entry->parts;
        free(entry->name);
        *entry = seen;
    } else {
        tell_of_gap(queue, &seen, say);
        dfp_push(entries, seen);
    }
    return dfp_journal_note(&queue->journal, &seen, false, err);
}

/* Gives a path to the entries whose files are there. */
static int find_files(struct dfp_queue *queue, const dfp_text_array *paths, dfp_say_fn *say,
                      struct dfp_error *err)
{
    dfp_entries *entries = &queue->journal.entries;
    struct dfp_map places = {0};
    int rc = 0;

    for (uint32_t i = 0; i < entries->len; i++) {
        *dfp_map_slot(&places, entries->items[i].mtime_ns, entries->items[i].size_and_name) = i + 1;
        free(entries->items[i].path);
        entries->items[i].path = NULL;
    }
    queue->being_written = 0;
    dfp_each (path, paths) {
        struct stat status;
        if (rc < 0 || stat(*path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        struct dfp_entry seen = {
            .mtime_ns = (uint64_t)status.st_mtim.tv_sec * DFP_SECOND + (uint64_t)status.st_mtim.tv_nsec,
            .size_and_name = (uint64_t)status.st_size << 32 | checksum(dfp_basename(*path))};
        uint32_t place = dfp_map_get(&places, seen.mtime_ns, seen.size_and_name);
        struct dfp_entry *known = place ? &entries->items[place - 1] : NULL;
        if (known && known->state != DFP_REMOVED && !known->path)
            known->path = dfp_format("%s", *path);
        else if (is_finished(*path, &status))
            rc = add_file(queue, seen, *path, say, err);
        else
            queue->being_written++;
    }
    dfp_map_free(&places);
    return rc;
}

/* ---- Files that have gone ---- */

/* The entry of a capture's latest piece stays, for tell_of_gap. Gives whether anything changed. */
static bool forget_removed(struct dfp_queue *queue, dfp_say_fn *say)
{
    dfp_entries *entries = &queue->journal.entries;
    struct dfp_map latest = {0};
    uint32_t kept = 0;
    bool changed = false;

    dfp_each (entry, entries) {
        uint32_t *piece = dfp_map_slot(&latest, entry->capture, 0);
        *piece = DFP_MAX(*piece, (uint32_t)entry->piece);
    }
    dfp_each (entry, entries) {
        if (!entry->path && (entry->state == DFP_WAITING || entry->state == DFP_SET_ASIDE)) {
            say("%s: %s was removed before %s was sent", queue->folder, entry->name,
                entry->rows ? "all of it" : "it");
            entry->state = DFP_REMOVED;
            changed = true;
        }
        if (entry->path || (entry->piece && entry->piece == dfp_map_get(&latest, entry->capture, 0)))
            entries->items[kept++] = *entry;
        else
            free(entry->name);
    }
    changed |= kept < entries->len;
    entries->len = kept;
    dfp_map_free(&latest);
    return changed;
}

int dfp_queue_scan(struct dfp_queue *queue, dfp_say_fn *say, struct dfp_error *err)
{
    dfp_text_array paths = {0};

    if (!queue->folder)
        return 0;
    int rc = dfp_list_profiles(queue->folder, &paths, err);
    if (rc == 0 || rc == -ENOENT) /* which is a folder with no profile in it */
        rc = find_files(queue, &paths, say, err);
    if (rc == 0 && forget_removed(queue, say))
        rc = dfp_journal_rewrite(&queue->journal, err);
    dfp_each (path, &paths)
        free((char *)*path);
    dfp_array_free(&paths);
    return rc;
}
