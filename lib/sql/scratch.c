#include "sql/scratch.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *dfp_scratch_root(void)
{
    const char *root = getenv("TMPDIR");
    return root && *root ? root : "/tmp";
}

static int cannot_write(struct dfp_error *err)
{
    return dfp_fail(err, -errno, "set TMPDIR to a folder with room",
                    "cannot write a temporary file in %s: %s", dfp_scratch_root(), strerror(errno));
}

int dfp_scratch_open(struct dfp_scratch *scratch, struct dfp_error *err)
{
    char *name = dfp_format("%s/dfprof-XXXXXX", dfp_scratch_root());
    int fd = mkostemp(name, O_CLOEXEC);
    int rc = fd < 0 ? cannot_write(err) : 0;

    if (fd >= 0) {
        unlink(name);
        snprintf(scratch->path, sizeof scratch->path, "/proc/%d/fd/%d", getpid(), fd);
        if (!(scratch->stream = fdopen(fd, "w+")))
            dfp_out_of_memory();
    }
    free(name);
    return rc;
}

int dfp_scratch_flush(struct dfp_scratch *scratch, struct dfp_error *err)
{
    return fflush(scratch->stream) != 0 || ferror(scratch->stream) ? cannot_write(err) : 0;
}

void dfp_scratch_close(struct dfp_scratch *scratch)
{
    if (scratch->stream)
        fclose(scratch->stream);
    *scratch = (struct dfp_scratch){0};
}

int dfp_scratch_folder(char **path, struct dfp_error *err)
{
    *path = dfp_format("%s/dfprof-XXXXXX", dfp_scratch_root());
    return mkdtemp(*path) ? 0 : cannot_write(err);
}
