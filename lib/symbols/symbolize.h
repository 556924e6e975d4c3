/* Names a loaded profile's addresses from binaries and debug files that were not at hand when it was made. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbols/options.h"

struct dfp_symbolize_counts {
    uint32_t modules;           /* that gained names or lines */
    uint32_t named, unresolved; /* addresses that gained a name, and that still have none */
};

/* Call it on a finished profile, which it leaves finished. `binaries` are executables, libraries or debug
 * files. One that belongs to no module, by build id (by file name where the profile has no id), is an error.
 * Other modules are looked for by build id in the options' folders, at
 * their own paths and in the system's debug folder. `counts` may be NULL.
 */

int dfp_symbolize(struct dfp_profile *profile, const dfp_text_array *binaries,
                  const struct dfp_symbol_options *options, struct dfp_symbolize_counts *counts,
                  struct dfp_error *err);
