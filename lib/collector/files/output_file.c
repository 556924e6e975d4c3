#include "collector/files/output_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/files/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_PATIENCE_NS (1500 * DFP_MS)

/* Small enough that a slow disk still shows progress. */
enum { WRITE_BYTES = 128 * 1024 };

/* ---- Paths ---- */

/* Takes the path, and puts text before its extension. */
static char *with_infix(char *path, const char *kind, int digits, uint64_t number)
{
    const char *name = dfp_basename(path), *dot = strrchr(name, '.');
    int stem = (int)(dot && dot != name ? dot - path : (ptrdiff_t)strlen(path));
    char *longer = dfp_format("%.*s.%s%0*" PRIu64 "%s", stem, path, kind, digits, number, path + stem);

    free(path);
    return longer;
}

char *dfp_piece_path(const struct dfp_output_file *file, uint64_t piece)
{
    char *path = dfp_format("%s", file->whole_path);
    return piece ? with_infix(path, "", 6, piece) : path;
}

bool dfp_is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Ranks that were given one path get one each. An unknown % stays as it is. */
static char *expand(const struct dfp_output_plan *plan, const char *pattern)
{
    struct dfp_buffer path = {0};
    char host[HOST_NAME_MAX + 1] = "";
    bool has_rank = false;

    gethostname(host, sizeof host - 1);
    if (*pattern != '/' && *plan->directory)
        dfp_buffer_printf(&path, "%s/", strcmp(plan->directory, "/") == 0 ? "" : plan->directory);
    for (const char *at = pattern; *at; at++) {
        bool escape = at[0] == '%' && at[1] && strchr("pehr%", at[1]);
        at += escape;
        has_rank |= escape && *at == 'r';
        if (escape && (*at == 'p' || *at == 'r'))
            dfp_buffer_printf(&path, "%d", *at == 'p' ? plan->pid : DFP_MAX(plan->rank, 0));
        else if (escape && (*at == 'e' || *at == 'h'))
            dfp_buffer_printf(&path, "%s", *at == 'e' ? dfp_basename(plan->program) : host);
        else
            dfp_buffer_append(&path, at, 1);
    }
    char *text = (char *)dfp_buffer_text(&path);
    return plan->rank < 0 || has_rank || dfp_is_device(text)
               ? text
               : with_infix(text, "rank", 1, (uint64_t)plan->rank);
}

void dfp_output_file_init(struct dfp_output_file *file, const struct dfp_output_plan *plan,
                          struct dfp_watch *watch)
{
    *file = (struct dfp_output_file){.plan = plan, .watch = watch, .piece = plan->rotate_ns != 0, .fd = -1};
    file->report_path = plan->report ? expand(plan, plan->report) : NULL;
    file->whole_path = plan->artifact
                           ? expand(plan, plan->artifact)
                           : dfp_format("%s.%" PRIx64 ".dfprofile", file->report_path, dfp_now_ns());
    file->path = dfp_piece_path(file, file->piece);
}

/* ---- Opening ---- */

int dfp_cannot_write(const char *path, int code, struct dfp_error *err)
{
    return dfp_fail(err, code, code == -ENOSPC ? "free some space, or " DFP_OTHER_PATH : DFP_OTHER_PATH,
                    "cannot write %s: %s", path, code == -ENXIO ? "nothing is reading it" : strerror(-code));
}

/* An earlier collector may be just finishing, or a reader looking. */
static bool lock(int fd, uint64_t patience_ns)
{
    uint64_t give_up_ns = dfp_now_ns() + patience_ns;

    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (dfp_now_ns() >= give_up_ns)
            return false;
        usleep(2000);
    }
    return true;
}

static int open_piece(struct dfp_output_file *file, uint64_t patience_ns, struct dfp_error *err)
{
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

    if (dfp_check_replaceable(file->path, &file->inputs, err) < 0)
        return err->code;
    dfp_make_parents(file->path);
    file->fd = open(file->path, flags | O_EXCL, 0600);
    file->created = file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = open(file->path, flags, 0600);
    if (file->fd < 0)
        return dfp_cannot_write(file->plan->artifact ? file->path : file->report_path, -errno, err);
    file->watch->progress++;
    if (dfp_is_device(file->path) || lock(file->fd, patience_ns))
        return 0;
    close(file->fd);
    file->fd = -1;
    file->created = false;
    return dfp_fail(err, -EBUSY, DFP_OTHER_PATH ", or put %p in it", "another capture is writing %s",
                    file->path);
}

int dfp_output_file_open(struct dfp_output_file *file, struct dfp_error *err)
{
    if (file->plan->guards_inputs)
        dfp_find_inputs(file->plan, &file->inputs);
    int rc = open_piece(file, file->plan->displaces_launcher ? 0 : LOCK_PATIENCE_NS, err);
    if (rc == -EBUSY && file->plan->displaces_launcher) {
        char *aside = dfp_format("%s.launcher", file->path);
        rc = rename(file->path, aside) < 0 ? rc : open_piece(file, 0, err);
        free(aside);
    }
    return rc;
}

/* ---- Writing ---- */

int dfp_write_watched(int fd, struct dfp_buffer *bytes, struct dfp_watch *watch)
{
    size_t done = 0;
    int rc = 0;

    while (done < bytes->len && rc == 0) {
        ssize_t wrote = write(fd, bytes->data + done, DFP_MIN(bytes->len - done, WRITE_BYTES));
        if (wrote > 0) {
            done += (size_t)wrote;
            watch->progress++;
        } else if (wrote < 0 && errno != EAGAIN && errno != EINTR) {
            rc = -errno;
        } else if (watch->cancelled) {
            rc = -ECANCELED;
        } else {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, DFP_WATCH_EVERY_MS);
        }
    }
    if (done)
        memmove(bytes->data, bytes->data + done, bytes->len -= done);
    return rc;
}

/* An earlier file is lost only here, when there is something to put in its place. */
static int empty(const struct dfp_output_file *file)
{
    struct stat status;

    if (file->created || fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    fchmod(file->fd, 0600);
    return ftruncate(file->fd, 0) < 0 ? -errno : 0;
}

static int write_unwritten(struct dfp_output_file *file, struct dfp_error *err)
{
    size_t before = file->unwritten.len;

    if (file->fd < 0 && open_piece(file, 0, err) < 0)
        return err->code;
    int rc = file->begun ? 0 : empty(file);
    rc = rc < 0 ? rc : dfp_write_watched(file->fd, &file->unwritten, file->watch);
    file->begun |= file->unwritten.len < before;
    return rc < 0 ? dfp_cannot_write(file->path, rc, err) : 0;
}

int dfp_output_file_write(struct dfp_output_file *file, const struct dfp_buffer *bytes, struct dfp_error *err)
{
    if (file->failure.code) {
        *err = file->failure;
        return err->code;
    }
    if (bytes->len)
        dfp_buffer_append(&file->unwritten, bytes->data, bytes->len);
    int rc = write_unwritten(file, err);
    bool may_pass = file->fd < 0 || rc == -ENOSPC || rc == -EDQUOT;
    if (rc < 0 && (!may_pass || file->unwritten.len > (size_t)DFP_BACKLOG_MB << 20)) {
        file->failure = *err;
        dfp_buffer_free(&file->unwritten);
    }
    return rc;
}

/* ---- Closing ---- */

static void remove_oldest(const struct dfp_output_file *file, dfp_u64_array *pieces)
{
    char *path = dfp_piece_path(file, pieces->items[0]);

    unlink(path);
    free(path);
    memmove(pieces->items, pieces->items + 1, --pieces->len * sizeof *pieces->items);
}

/* A broken piece can be read up to its cut, so it is kept as long as the good ones around it. */
static void remove_what_is_not_kept(struct dfp_output_file *file)
{
    uint64_t keep = file->plan->keep_pieces;

    while (file->good.len > keep)
        remove_oldest(file, &file->good);
    while (file->broken.len > keep ||
           (file->broken.len && file->good.len == keep && file->broken.items[0] < file->good.items[0]))
        remove_oldest(file, &file->broken);
}

static int release_piece(struct dfp_output_file *file)
{
    if (file->created && !file->begun)
        unlink(file->path);
    int rc = file->fd >= 0 && close(file->fd) < 0 ? -errno : 0;
    file->fd = -1;
    file->created = false;
    dfp_buffer_free(&file->unwritten);
    return rc;
}

int dfp_output_file_close(struct dfp_output_file *file, const struct dfp_buffer *bytes, struct dfp_error *err)
{
    int rc = dfp_output_file_write(file, bytes, err), closed = release_piece(file);

    rc = rc == 0 && closed < 0 ? dfp_cannot_write(file->path, closed, err) : rc;
    /* What went to a device is not on disk, and so makes no room there. */
    if (file->begun && !(file->piece && dfp_is_device(file->path)))
        dfp_push(rc == 0 ? &file->good : &file->broken, file->piece);
    if (file->piece && file->plan->keep_pieces)
        remove_what_is_not_kept(file);
    return rc;
}

void dfp_output_file_abandon(struct dfp_output_file *file)
{
    file->begun = false;
    release_piece(file);
}

void dfp_output_file_advance(struct dfp_output_file *file)
{
    free(file->path);
    file->path = dfp_piece_path(file, ++file->piece);
    file->begun = false;
    file->failure.code = 0;
}

void dfp_output_file_deinit(struct dfp_output_file *file)
{
    release_piece(file);
    dfp_array_free(&file->good);
    dfp_array_free(&file->broken);
    dfp_map_free(&file->inputs);
    free(file->path);
    free(file->whole_path);
    free(file->report_path);
}
