/* Starting and ending captures: by a call, by variables at start-up, and at exit. */
#pragma once

#include "dfprof.h"

#include <stdbool.h>

/* Makes this copy the one that does the work. */
void dfp_lead(bool preloaded);

int dfp_start(const struct df_options *options);
int dfp_stop(void);
int dfp_profile_begin(const char *name, const struct df_options *options, df_scope *operation, void *site);
int dfp_profile_end(df_scope operation);
const char *dfp_last_error(void);
