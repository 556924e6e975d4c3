/* The markers in their general form, as the leading copy makes them. `record` is an enum dfp_record, and
 * `site` the return address of the public function. */
#pragma once

#include "client/thread.h"

df_scope dfp_begin(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site);
void dfp_end(df_scope scope);
df_scope dfp_current(void);
void dfp_enter(df_scope scope);
void dfp_leave(df_scope scope);
void dfp_note(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount);
