/* Reads the instructions of a profile's functions from the binaries that were profiled. */
#pragma once

#include "profile/machine_code.h"
#include "symbols/options.h"

/* A binary is looked for among `binaries`, in the folders and at its own path, and must have the profile's
 * build id. Both lists must outlive the reader, which serves one profile. */
struct dfp_code_reader *dfp_code_reader_open(const dfp_text_array *binaries, const dfp_text_array *folders);
void dfp_code_reader_close(struct dfp_code_reader *reader);
