/* The kernel's uprobes, defined through tracefs (Documentation/trace/uprobetracer.rst). A definition does
 * nothing until a perf event is opened on it, and then affects only that event's processes.
 *
 * perf's own "uprobe" event type is not used, because a thread that inherits such an event reads its path
 * from the wrong address space, and its fork fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where a hit's fetched values begin, in its raw bytes. */
enum { DFP_UPROBE_VALUES_OFFSET = 16 };

struct dfp_uprobes {
    int tracefs; /* a descriptor of its folder */
    uint32_t defined;
    char group[48];
};

/* False without the privilege, or before Linux 4.20. It also removes what killed collectors have left. */
bool dfp_uprobes_open(struct dfp_uprobes *uprobes);
/* Removes the definitions, whose events must have been closed. */
void dfp_uprobes_close(struct dfp_uprobes *uprobes);
/* For the instruction at an offset of an open file. The semaphore's offset may be 0. `fetches` lists the
 * values that a hit is to copy. Gives the tracepoint's id, or -errno. */
int64_t dfp_uprobe_define(struct dfp_uprobes *uprobes, int file, uint64_t offset, uint64_t semaphore_offset,
                          const char *fetches);
