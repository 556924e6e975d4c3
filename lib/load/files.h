/* Finding profiles in a folder, and reading one file's bytes. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* Appends the operand, or for a folder the .dfprofile files in it, by name. The caller frees each path. */
int dfp_list_profiles(const char *operand, dfp_text_array *paths, struct dfp_error *err);

struct dfp_file {
    struct dfp_buffer bytes; /* the caller frees them, whatever the result */
    bool being_written;
};

/* Reads a file, or stdin for "-", and takes off any gzip. It gives a collector a few seconds to finish. */
int dfp_file_read(struct dfp_file *file, const char *path, struct dfp_error *err);
/* The same without the wait, for a capture that is not expected to end. */
int dfp_file_read_now(struct dfp_file *file, const char *path, struct dfp_error *err);
