#include "source.h"

#include "base/file.h"

#include <sys/stat.h>

enum { MAX_SOURCE_BYTES = 16 << 20 };

bool cli_read_source(const char *path, struct dfp_buffer *contents)
{
    struct dfp_error ignored;
    struct stat status;

    /* Files under /proc look regular and empty, and reading some of them never ends. */
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           dfp_read_file(path, MAX_SOURCE_BYTES, contents, &ignored) >= 0;
}
