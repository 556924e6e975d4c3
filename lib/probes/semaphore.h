/* A static probe's semaphore is a count in the program's data of those who are listening. The kernel keeps it
 * for uprobes, and for breakpoints we do. It is the only memory of the program that probing writes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct dfp_semaphore {
    uint64_t runtime_addr;
    ino_t inode; /* of the file, and the place in it, that must be mapped there */
    uint64_t file_offset;
};

/* Adds 1 or -1, and never goes below 0. -EAGAIN while the file's data is not mapped there. */
int dfp_semaphore_add(pid_t pid, const struct dfp_semaphore *semaphore, int amount);
