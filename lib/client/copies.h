/* A process may hold several copies of the client: static, shared, preloaded. One leads, and the rest
 * forward. */
#pragma once

#include "client/heap.h"
#include "dfprof.h"

/* What the leading copy does for the others, which may be of any release. It only grows, at the end. */
struct dfp_entries {
    size_t size;
    void (*lead)(bool preloaded);
    int (*start)(const struct df_options *options);
    int (*stop)(void);
    int (*profile_begin)(const char *name, const struct df_options *options, df_scope *operation, void *site);
    int (*profile_end)(df_scope operation);
    const char *(*last_error)(void);
    df_scope (*begin)(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site);
    void (*end)(df_scope scope);
    df_scope (*current)(void);
    void (*enter)(df_scope scope);
    void (*leave)(df_scope scope);
    void (*note)(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount);
    const struct dfp_heap_entries *heap;
};

/* Each is defined only in one library: libdfprof-preload.so, and libdfprof-heap.so. */
extern const bool dfp_is_preload DFP_HIDDEN __attribute__((weak));
extern const bool dfp_interposes DFP_HIDDEN __attribute__((weak));

/* The entries of the copy that leads, which may be this one. */
const struct dfp_entries *dfp_leader(void);

/* NULL when that is of a release with no heap. */
static inline const struct dfp_heap_entries *dfp_leader_heap(void)
{
    const struct dfp_entries *leader = dfp_leader();
    return leader->size > offsetof(struct dfp_entries, heap) ? leader->heap : NULL;
}
