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

/* A name is sent once, and from then on goes by its slot. */
static inline uint32_t dfp_name_slot(const char *name, void *site)
{
    return (uint32_t)((((uintptr_t)name << 7) + (uintptr_t)site) * 0x9e3779b97f4a7c15u >> 56);
}

static inline bool dfp_is_known_name(const struct dfp_known_name *known, const char *name, void *site)
{
    return known->site == site && name &&
           (known->constant ? known->constant == name : !strcmp(known->text, name));
}
