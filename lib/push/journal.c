#include "push/journal.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_JOURNAL = 256 << 20, LONGEST_FIELDS = 128 };

static const char STATES[] = "wsr"; /* by dfp_entry_state */
static const char ELSEWHERE[] = "--state-dir names another folder for it";

static void append_line(struct dfp_buffer *out, const struct dfp_entry *e)
{
    dfp_buffer_printf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx32 " %" PRIx32 " %s\n",
                      STATES[e->state == DFP_SET_ASIDE ? DFP_WAITING : e->state], e->capture, e->piece,
                      e->mtime_ns, e->size_and_name, e->rows, e->parts, e->name);
}

static bool parse_line(const char *line, size_t len, struct dfp_entry *e)
{
    char fields[LONGEST_FIELDS], letter = 0;
    int name_at = 0;

    snprintf(fields, sizeof fields, "%.*s", (int)DFP_MIN(len, sizeof fields), line);
    if (sscanf(fields, "%c %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx32 " %" SCNx32 " %n",
               &letter, &e->capture, &e->piece, &e->mtime_ns, &e->size_and_name, &e->rows, &e->parts,
               &name_at) != 7 ||
        !strchr(STATES, letter))
        return false;
    e->state = (enum dfp_entry_state)(strchr(STATES, letter) - STATES);
    e->name = dfp_format("%.*s", (int)(len - (size_t)name_at), line + name_at);
    return true;
}

bool dfp_journal_parse(dfp_entries *entries, const char *text)
{
    struct dfp_map places = {0};
    bool sound = true;

    for (const char *end; sound && (end = strchr(text, '\n')); text = end + 1) {
        struct dfp_entry entry = {0};
        if (!(sound = parse_line(text, (size_t)(end - text), &entry)))
            break;
        uint32_t *place = dfp_map_slot(&places, entry.capture, entry.piece);
        *place = *place ? *place : dfp_push(entries, (struct dfp_entry){0}) + 1;
        free(entries->items[*place - 1].name);
        entries->items[*place - 1] = entry;
    }
    dfp_map_free(&places);
    return sound;
}

static int fail_to_write(const struct dfp_journal *journal, struct dfp_error *err)
{
    return dfp_fail(err, -errno, ELSEWHERE, "cannot keep the list of what has been sent in %s: %s",
                    journal->path, strerror(errno));
}

/* A push that rewrites the file holds the lock on both the old and the new one while it renames. So a lock on
 * a file that is no longer at the path means that another push is running too. */
static bool lock(int fd, const char *path)
{
    struct stat opened, named;
    return flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

int dfp_journal_open(struct dfp_journal *journal, const char *path, struct dfp_error *err)
{
    struct dfp_buffer text = {0};

    *journal = (struct dfp_journal){.path = dfp_format("%s", path),
                                    .fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
    if (journal->fd < 0)
        return fail_to_write(journal, err);
    if (!lock(journal->fd, path))
        return dfp_fail(err, -EBUSY, "let it finish, or stop it",
                        "another dfprof push is sending this folder to this store: it has locked %s", path);
    int rc = dfp_read_fd(journal->fd, path, LARGEST_JOURNAL, &text, err);
    if (rc == 0 && !dfp_journal_parse(&journal->entries, dfp_buffer_text(&text)))
        rc = dfp_fail(err, -EBADMSG, "remove it, and every file in the folder will be sent again",
                      "%s, the list of what has been sent, is damaged", path);
    dfp_buffer_free(&text);
    return rc < 0 ? rc : dfp_journal_rewrite(journal, err);
}

void dfp_journal_close(struct dfp_journal *journal)
{
    if (journal->path && journal->fd >= 0)
        close(journal->fd);
    dfp_each (entry, &journal->entries) {
        free(entry->name);
        free(entry->path);
    }
    dfp_array_free(&journal->entries);
    free(journal->path);
}

/* Frees the text. */
static bool write_text(int fd, struct dfp_buffer *text, bool durable)
{
    bool written =
        dprintf(fd, "%s", dfp_buffer_text(text)) == (int)text->len && (!durable || fdatasync(fd) == 0);

    dfp_buffer_free(text);
    return written;
}

int dfp_journal_note(struct dfp_journal *journal, const struct dfp_entry *entry, bool durable,
                     struct dfp_error *err)
{
    struct dfp_buffer line = {0};

    if (!journal->path)
        return 0;
    append_line(&line, entry);
    return write_text(journal->fd, &line, durable) ? 0 : fail_to_write(journal, err);
}

int dfp_journal_rewrite(struct dfp_journal *journal, struct dfp_error *err)
{
    struct dfp_buffer text = {0};

    if (!journal->path)
        return 0;
    char *temporary = dfp_format("%s.XXXXXX", journal->path);
    int fd = mkostemp(temporary, O_CLOEXEC), rc = 0;
    dfp_each (entry, &journal->entries)
        append_line(&text, entry);
    if (fd >= 0 && write_text(fd, &text, true) && flock(fd, LOCK_EX) == 0 &&
        rename(temporary, journal->path) == 0) {
        close(journal->fd);
        journal->fd = fd;
    } else {
        rc = fail_to_write(journal, err);
        if (fd >= 0) {
            unlink(temporary);
            close(fd);
        }
    }
    dfp_buffer_free(&text);
    free(temporary);
    return rc;
}
