#pragma once

#include "base/array.h"
#include "base/error.h"

/* Appends the operand, or for a folder the .dfprofile files in it, by name. The caller frees each path. */
int cli_list_profiles(const char *operand, dfp_text_array *paths, struct dfp_error *err);
