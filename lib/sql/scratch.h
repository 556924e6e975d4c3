/* Temporary files for the engines. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdio.h>

/* A file with no name in any folder, so that no way of exiting leaves it behind. A zeroed one is closed. */
struct dfp_scratch {
    FILE *stream;
    char path[48]; /* under /proc, where a child process can open it too */
};

int dfp_scratch_open(struct dfp_scratch *scratch, struct dfp_error *err);
/* Makes what was written visible at the path. */
int dfp_scratch_flush(struct dfp_scratch *scratch, struct dfp_error *err);
void dfp_scratch_close(struct dfp_scratch *scratch);

/* Sets *path to a new private folder, which the caller removes and frees. */
int dfp_scratch_folder(char **path, struct dfp_error *err);
/* Where temporary files go. */
const char *dfp_scratch_root(void);
