/* Sentences about an incomplete file, a missing rank or an import, for the caller of lib/load to show. */
#pragma once

#include "base/array.h"

/* The array owns them. */
typedef DFP_ARRAY(char *) dfp_warning_array;

static inline void dfp_warnings_free(dfp_warning_array *warnings)
{
    dfp_each (warning, warnings)
        free(*warning);
    dfp_array_free(warnings);
}
