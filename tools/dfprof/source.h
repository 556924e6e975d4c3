/* Source files, for line profiles. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* A dfp_source_reader. The path comes from a profile, so only a regular file of up to 16 MB is read. */
bool cli_read_source(const char *path, struct dfp_buffer *contents);
