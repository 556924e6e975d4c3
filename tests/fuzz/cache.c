/* Takes the input for an entry of the cache: first as its file, then as the bytes of a sound entry for the
 * kernel's names. A file from the cache's folder is a seed. */
#include "symbols/cache.h"
#include "base/memory.h"
#include "symbols/kallsyms.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BASE 0xffffffff81000000

static void write_file(const char *path, const void *bytes, size_t len)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (fd < 0 || write(fd, bytes, len) != (ssize_t)len)
        abort();
    close(fd);
}

static void look_up_kernel_names(const char *list, const char *folder)
{
    struct dfp_kallsyms *kallsyms = dfp_kallsyms_open(list);

    dfp_kallsyms_use_cache(kallsyms, folder);
    for (uint64_t offset = 0; offset < 1 << 20; offset = 3 * offset + 1) {
        const char *name = dfp_kallsyms_find(kallsyms, BASE + offset);
        if (name && strlen(name) > 1024)
            abort();
    }
    dfp_kallsyms_close(kallsyms);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char lines[] = "ffffffff81000000 T first\nffffffff81000100 T _etext\n";
    char folder[] = "/tmp/dfprof-fuzz-XXXXXX";
    glob_t found;

    if (!mkdtemp(folder))
        abort();
    char *list = dfp_format("%s/list", folder), *pattern = dfp_format("%s/kernel-*", folder);
    write_file(list, lines, strlen(lines));
    look_up_kernel_names(list, folder);
    if (glob(pattern, 0, NULL, &found))
        abort();
    const char *entry = found.gl_pathv[0], *file = strrchr(entry, '/') + 1;
    char *name = dfp_format("%.*s", (int)strcspn(file, "."), file);
    write_file(entry, data, size);
    look_up_kernel_names(list, folder);
    dfp_cache_store(folder, name, data, size);
    look_up_kernel_names(list, folder);

    unlink(entry);
    unlink(list);
    rmdir(folder);
    globfree(&found);
    free(name);
    free(list);
    free(pattern);
    return 0;
}
