/* The mappings of a process, and /proc/PID/maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* As PERF_RECORD_MMAP2 or /proc/PID/maps tells it. */
struct dfp_mapping {
    pid_t pid;
    uint64_t start, len, file_offset;
    const char *path; /* as the process sees it; also "[vdso]", "//anon", "" and "... (deleted)" */
    uint8_t build_id[20];
    uint8_t build_id_len; /* when 0, device and inode identify the file */
    dev_t device;
    ino_t inode;
};

/* The mapping's path lasts until the visit returns. */
typedef void dfp_mapping_visitor(const struct dfp_mapping *mapping, bool executable, void *context);

/* Visits the mappings from the lowest address up; 0 or -errno. */
int dfp_maps_visit(pid_t pid, dfp_mapping_visitor *visit, void *context);
