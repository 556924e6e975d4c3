/* Where to look for names, beyond the mapped files and the system's debug folders. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

struct dfp_symbol_options {
    dfp_text_array symbol_dirs;
    bool debuginfod;
    char *cache_folder; /* see cache.h; NULL for none */
};
