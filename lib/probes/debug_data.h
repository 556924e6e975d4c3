/* What only DWARF can tell of a probed function. */
#pragma once

#include "probes/arguments.h"
#include "probes/code_file.h"

/* Whether the compiler has copied a function of this name into a caller. It reads all of the file's DWARF. */
bool dfp_is_inlined_somewhere(struct dfp_code_file *file, const char *name);
/* The function's argument, with its size and sign where the debug data gives them. */
struct dfp_argument dfp_typed_function_argument(struct dfp_code_file *file, uint64_t entry, uint32_t index);
