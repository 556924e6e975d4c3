#include "symbols/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

static bool parse_line(char *line, struct dfp_mapping *mapping, char permissions[5])
{
    unsigned major, minor;
    uint64_t end;
    int path_at = 0;

    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start, &end,
               permissions, &mapping->file_offset, &major, &minor, &mapping->inode, &path_at) != 7)
        return false;
    mapping->len = end - mapping->start;
    mapping->device = makedev(major, minor);
    mapping->path = line + path_at;
    return true;
}

int dfp_maps_visit(pid_t pid, dfp_mapping_visitor *visit, void *context)
{
    char path[32], permissions[5], *line = NULL;
    size_t room = 0;

    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return -errno;
    for (struct dfp_mapping mapping = {.pid = pid}; getline(&line, &room, maps) > 0;)
        if (parse_line(line, &mapping, permissions))
            visit(&mapping, strchr(permissions, 'x'), context);
    free(line);
    fclose(maps);
    return 0;
}
