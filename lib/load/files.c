#include "load/files.h"

#include "artifact/reader.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/read/formats.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define WRITER_PATIENCE_NS (3 * DFP_SECOND)

static int is_profile_name(const struct dirent *entry)
{
    return !fnmatch("*.dfprofile", entry->d_name, FNM_PERIOD) ||
           !fnmatch("*.dfprofile.gz", entry->d_name, FNM_PERIOD);
}

int dfp_list_profiles(const char *operand, dfp_text_array *paths, struct dfp_error *err)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, is_profile_name, versionsort);

    if (count < 0 && (errno == ENOTDIR || errno == ENOENT)) {
        dfp_push(paths, dfp_format("%s", operand));
        return 0;
    }
    if (count < 0)
        return dfp_fail(err, -errno, NULL, "cannot list %s: %s", operand, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *slash = operand[strlen(operand) - 1] == '/' ? "" : "/";
        dfp_push(paths, dfp_format("%s%s%s", operand, slash, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    if (!count)
        return dfp_fail(err, -ENOENT, "name the folder that the ranks wrote to, or the files themselves",
                        "the folder %s holds no .dfprofile file", operand);
    return 0;
}

static int read_file(struct dfp_file *file, const char *path, bool waits, struct dfp_error *err)
{
    static uint64_t deadline_ns; /* one wait serves all of a command's files */
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);

    *file = (struct dfp_file){0};
    if (fd < 0) {
        int code = errno;
        if (dfp_refuse_link(path, err) < 0)
            return err->code;
        return dfp_fail(err, -code, NULL, "cannot open %s: %s", path, strerror(code));
    }
    file->being_written = dfp_artifact_await_writer(fd, 0);
    if (file->being_written && waits) {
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
        return dfp_fail(err, err->code, err->remedy, "%s: %s", path, err->cause);
    if (rc == 0 && !file->bytes.len && file->being_written)
        return dfp_fail(err, -EAGAIN, "try again in a moment", "%s is being recorded, and is still empty",
                        path);
    return rc;
}

int dfp_file_read(struct dfp_file *file, const char *path, struct dfp_error *err)
{
    return read_file(file, path, true, err);
}

int dfp_file_read_now(struct dfp_file *file, const char *path, struct dfp_error *err)
{
    return read_file(file, path, false, err);
}
