#include "base/file.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int dfp_read_fd(int fd, const char *name, size_t limit, struct dfp_buffer *out, struct dfp_error *err)
{
    struct stat info;
    size_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;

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
        return dfp_fail(err, -code, "choose another output path", "%s already exists", path);
    return dfp_fail(err, -code,
                    code == ENOSPC ? "free some space, or choose another output path"
                                   : "choose another output path",
                    "cannot write %s: %s", path, strerror(code));
}

int dfp_output_open(struct dfp_output *out, const char *path, bool no_clobber, struct dfp_error *err)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;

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
