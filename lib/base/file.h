/* Whole files in, and files out that replace the old one only when they are whole. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

/* Appends all that is left to read. More than `limit` bytes is -E2BIG. `name` is for messages. */
int dfp_read_fd(int fd, const char *name, size_t limit, struct dfp_buffer *out, struct dfp_error *err);
int dfp_read_file(const char *path, size_t limit, struct dfp_buffer *out, struct dfp_error *err);

/* Creates the folders above `path`. A failure shows when the file is opened. */
void dfp_make_parents(const char *path);

struct dfp_output {
    FILE *stream;
    char *path, *temporary; /* no temporary for stdout, a device or a pipe */
    bool no_clobber;
};

/* "-" is stdout. New files have mode 0600, since profiles are private. */
int dfp_output_open(struct dfp_output *out, const char *path, bool no_clobber, struct dfp_error *err);
/* With rc >= 0, checks for write errors and puts the file in place; otherwise discards it and returns rc. */
int dfp_output_close(struct dfp_output *out, int rc, struct dfp_error *err);
