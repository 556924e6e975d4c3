#include "base/file.h"

#include "base/memory.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OTHER_PATH "choose another output path"

/* ---- What must not be replaced ---- */

static struct dfp_map own_inputs;
static pthread_mutex_t own_inputs_lock = PTHREAD_MUTEX_INITIALIZER;

static bool has_contents(const struct stat *info)
{
    return S_ISREG(info->st_mode) && info->st_size > 0;
}

void dfp_add_input(struct dfp_map *inputs, const char *path)
{
    struct stat info;

    if (stat(path, &info) == 0 && has_contents(&info))
        *dfp_map_slot(inputs, info.st_dev, info.st_ino) = 1;
}

static void add_own_input(const struct stat *info)
{
    pthread_mutex_lock(&own_inputs_lock);
    *dfp_map_slot(&own_inputs, info->st_dev, info->st_ino) = 1;
    pthread_mutex_unlock(&own_inputs_lock);
}

static bool is_own_input(const struct stat *info)
{
    pthread_mutex_lock(&own_inputs_lock);
    bool found = dfp_map_get(&own_inputs, info->st_dev, info->st_ino);
    pthread_mutex_unlock(&own_inputs_lock);
    return found;
}

void dfp_protect_input(const char *path)
{
    struct stat info;

    if (stat(path, &info) == 0 && has_contents(&info))
        add_own_input(&info);
}

/* The mode alone does not tell: on some file systems every file is executable. */
static bool is_program(const char *path, const struct stat *info)
{
    char start[SELFMAG] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    bool readable = fd >= 0 && read(fd, start, sizeof start) >= 0;

    if (fd >= 0)
        close(fd);
    return !memcmp(start, ELFMAG, SELFMAG) ||
           (info->st_mode & 0111 && (!readable || !memcmp(start, "#!", 2)));
}

int dfp_check_replaceable(const char *path, const struct dfp_map *inputs, struct dfp_error *err)
{
    struct stat info;

    if (stat(path, &info) < 0 || !has_contents(&info))
        return 0;
    if (is_program(path, &info))
        return dfp_fail(err, -EINVAL, OTHER_PATH, "%s is a program, and the output would overwrite it", path);
    if (is_own_input(&info) || (inputs && dfp_map_get(inputs, info.st_dev, info.st_ino)))
        return dfp_fail(err, -EINVAL, OTHER_PATH,
                        "%s is one of the inputs, and the output would overwrite it", path);
    return 0;
}

/* A collector holds a lock on its file. */
static bool is_being_recorded(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

    if (fd >= 0)
        close(fd);
    return locked;
}

/* ---- Reading ---- */

int dfp_read_fd(int fd, const char *name, size_t limit, struct dfp_buffer *out, struct dfp_error *err)
{
    struct stat info;
    size_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;

    if (expected)
        add_own_input(&info);
    for (size_t total = 0; expected <= limit && total <= limit;) {
        size_t room = DFP_MAX(expected - DFP_MIN(total, expected), 4096);
        dfp_buffer_room(out, total ? room : room + 4096);
        ssize_t got = read(fd, out->data + out->len, out->cap - out->len - 1);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return dfp_fail(err, -errno, NULL, "cannot read %s: %s", name, strerror(errno));
        out->len += got > 0 ? (size_t)got : 0;
        total += got > 0 ? (size_t)got : 0;
    }
    return dfp_fail(err, -E2BIG, "see LIMITS in man 7 dfprof", "%s is larger than the limit of %s", name,
                    dfp_size_text(limit).text);
}

int dfp_read_file(const char *path, size_t limit, struct dfp_buffer *out, struct dfp_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return dfp_fail(err, -errno, NULL, "cannot open %s: %s", path, strerror(errno));
    int rc = dfp_read_fd(fd, path, limit, out, err);
    close(fd);
    return rc;
}

/* ---- Writing ---- */

void dfp_make_parents(const char *path)
{
    char *folder = dfp_format("%s", path);

    for (char *slash = strchr(folder, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(folder, 0777);
        *slash = '/';
    }
    free(folder);
}

static int cannot_write(const char *path, int code, struct dfp_error *err)
{
    if (code == EEXIST)
        return dfp_fail(err, -code, OTHER_PATH, "%s already exists", path);
    return dfp_fail(err, -code,
                    code == ENOSPC ? "free some space, or choose another output path" : OTHER_PATH,
                    "cannot write %s: %s", path, strerror(code));
}

int dfp_output_open(struct dfp_output *out, const char *path, bool no_clobber, struct dfp_error *err)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;

    *out = (struct dfp_output){0};
    if (exists && S_ISREG(info.st_mode) && strcmp(path, "-") != 0) {
        if (dfp_check_replaceable(path, NULL, err) < 0)
            return err->code;
        if (is_being_recorded(path))
            return dfp_fail(err, -EBUSY, OTHER_PATH, "a capture is writing %s", path);
    }
    *out = (struct dfp_output){.path = dfp_format("%s", path), .no_clobber = no_clobber};
    if (!strcmp(path, "-")) {
        out->stream = stdout;
    } else if (exists && !S_ISREG(info.st_mode)) {
        out->stream = fopen(path, "we");
    } else if (exists && no_clobber) {
        errno = EEXIST;
    } else if (!exists || access(path, W_OK) == 0) {
        char *target = realpath(path, NULL); /* write through a link, not over it */
        if (target) {
            free(out->path);
            out->path = target;
        }
        out->temporary =
            dfp_format("%.*s.dfprof-XXXXXX", (int)(dfp_basename(out->path) - out->path), out->path);
        int fd = mkostemp(out->temporary, O_CLOEXEC);
        out->stream = fd < 0 ? NULL : fdopen(fd, "w");
    }
    return out->stream ? 0 : dfp_output_close(out, cannot_write(path, errno, err), err);
}

int dfp_output_close(struct dfp_output *out, int rc, struct dfp_error *err)
{
    if (out->stream) {
        bool failed = ferror(out->stream);
        failed |= (out->stream == stdout ? fflush(stdout) : fclose(out->stream)) != 0;
        if (rc >= 0 && failed)
            rc = cannot_write(out->path, errno ? errno : EIO, err);
        if (rc >= 0 && out->temporary &&
            renameat2(AT_FDCWD, out->temporary, AT_FDCWD, out->path, out->no_clobber ? RENAME_NOREPLACE : 0) <
                0)
            rc = cannot_write(out->path, errno, err);
        if (rc < 0 && out->temporary)
            unlink(out->temporary);
    }
    free(out->path);
    free(out->temporary);
    *out = (struct dfp_output){0};
    return rc;
}
