/* Linker symbols as people write them. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

bool dfp_is_mangled(const char *symbol);
/* The symbol's length without a version, and without the suffixes that mark a compiler's clone of it. */
size_t dfp_symbol_stem(const char *symbol);
/* Replaces *name with the stem, demangled if it is C++ or Rust and can be. */
void dfp_demangle(const char *symbol, struct dfp_buffer *name);
