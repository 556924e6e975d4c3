#include "folder.h"

#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static int is_profile_name(const struct dirent *entry)
{
    return !fnmatch("*.dfprofile", entry->d_name, FNM_PERIOD) ||
           !fnmatch("*.dfprofile.gz", entry->d_name, FNM_PERIOD);
}

int cli_list_profiles(const char *operand, dfp_text_array *paths, struct dfp_error *err)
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
