/* Whole files in, and files out that replace the old one only when they are whole. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

#include <stdbool.h>
#include <stdio.h>

/* Appends all that is left to read. More than `limit` bytes is -E2BIG. `name` is for messages. A file
 * that has been read is one of this program's inputs from then on. */
int dfp_read_fd(int fd, const char *name, size_t limit, struct dfp_buffer *out, struct dfp_error *err);
int dfp_read_file(const char *path, size_t limit, struct dfp_buffer *out, struct dfp_error *err);

/* Creates the folders above `path`. A failure shows when the file is opened. */
void dfp_make_parents(const char *path);

/* A set of input files holds them by device and inode, so no other path or link gets round it. A path that is
 * not that of a regular file with something in it is left out. */
void dfp_add_input(struct dfp_map *inputs, const char *path);
/* For one of this program's inputs that it does not read with the functions above. */
void dfp_protect_input(const char *path);
/* The guard for every output. It refuses a path that leads to one of this program's inputs, to one of
 * `inputs` (which may be NULL), or to a program: an ELF file, an executable script, or an executable that
 * cannot be read. */
int dfp_check_replaceable(const char *path, const struct dfp_map *inputs, struct dfp_error *err);

struct dfp_output {
    FILE *stream;
    char *path, *temporary; /* no temporary for stdout, a device or a pipe */
    bool no_clobber;
};

/* "-" is stdout. New files have mode 0600, since profiles are private. It refuses to replace a program,
 * one of this program's inputs, or a profile that is being recorded. */
int dfp_output_open(struct dfp_output *out, const char *path, bool no_clobber, struct dfp_error *err);
/* With rc >= 0, checks for write errors and puts the file in place; otherwise discards it and returns rc. */
int dfp_output_close(struct dfp_output *out, int rc, struct dfp_error *err);
