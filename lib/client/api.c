/* The public functions. A phase that ends in order takes the fast path here: one word for its begin and one
 * for its end. Everything else goes to the leading copy. */
#include "client/copies.h"
#include "client/markers.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define likely(condition) __builtin_expect(!!(condition), 1)

enum { RECENT_LIMIT = 256 };

const uint64_t *const df_gate_ = (const uint64_t *)&dfp_rendezvous.gate;

/* ---- Captures ---- */

int df_start(const struct df_options *options)
{
    return dfp_leader()->start(options);
}

int df_stop(void)
{
    return dfp_leader()->stop();
}

int df_profile_begin(const char *name, const struct df_options *options, df_scope *operation)
{
    return dfp_leader()->profile_begin(name, options, operation, __builtin_return_address(0));
}

int df_profile_end(df_scope operation)
{
    return dfp_leader()->profile_end(operation);
}

const char *df_last_error(void)
{
    return dfp_leader()->last_error();
}

/* ---- Begin and end ---- */

static inline void put_word(struct dfp_thread_state *t, uint64_t word)
{
    *dfp_producer_next(&t->producer) = word;
    dfp_producer_publish(&t->producer, 1);
}

static inline bool is_known_constant(const struct dfp_known_name *known, const char *name, void *site)
{
    return known->site == site && name && known->constant == name;
}

/* Gives 0 when it cannot be done so. With `plain` it makes no call, and so saves no register. */
static ALWAYS_INLINE df_scope begin_fast(enum dfp_record record, const char *name, void *site, bool plain)
{
    struct dfp_thread_state *t = dfp_self;
    uint32_t slot = dfp_name_slot(name, site);
    df_scope scope = 0;

    if (!likely(dfp_thread_try_hold(t)))
        return 0;
    df_scope parent = record == DFP_RECORD_PHASE ? t->stack[t->depth].scope : 0;
    if (likely(t->producer.place.count < t->fast_until && t->depth < DFP_DEPTH_LIMIT &&
               !(parent & DFP_HANDLE_DEAD) &&
               (plain ? dfp_member.ticks_are_tsc && is_known_constant(&t->names[slot], name, site)
                      : dfp_is_known_name(&t->names[slot], name, site)))) {
        scope = t->next_scope++;
        dfp_stack_push(t, scope, parent);
        put_word(t, dfp_record_header(record, slot, plain ? dfp_tsc() : dfp_ticks()));
    }
    dfp_thread_release(t);
    return scope;
}

static NEVER_INLINE df_scope begin_any(enum dfp_record record, const char *name, void *site)
{
    df_scope scope = begin_fast(record, name, site, false);
    return likely(scope) ? scope : dfp_leader()->begin(record, 0, name, 0, site);
}

static ALWAYS_INLINE df_scope begin(enum dfp_record record, const char *name, void *site)
{
    if (dfp_gate() == DFP_GATE_CLOSED)
        return 0;

    df_scope scope = begin_fast(record, name, site, true);
    return likely(scope) ? scope : begin_any(record, name, site);
}

df_scope df_operation_begin(const char *name)
{
    return begin(DFP_RECORD_OPERATION, name, __builtin_return_address(0));
}

df_scope df_phase_begin(const char *name)
{
    return begin(DFP_RECORD_PHASE, name, __builtin_return_address(0));
}

df_scope df_scope_begin(df_scope parent, const char *name, unsigned flags)
{
    if (dfp_gate() == DFP_GATE_CLOSED)
        return 0;
    return dfp_leader()->begin(DFP_RECORD_BEGIN, parent, name, flags, __builtin_return_address(0));
}

static ALWAYS_INLINE bool end_fast(df_scope scope, bool plain)
{
    struct dfp_thread_state *t = dfp_self;

    if (!likely(dfp_thread_try_hold(t)))
        return false;
    const struct dfp_scope_entry *top = &t->stack[t->depth];
    uint64_t begins_since = t->next_scope - 1 - scope;
    bool fast = top->scope == scope && top->parent != DFP_ENTERED && begins_since < RECENT_LIMIT &&
                (!plain || dfp_member.ticks_are_tsc);
    if (likely(fast)) {
        put_word(t, dfp_record_header(DFP_RECORD_END_RECENT, begins_since, plain ? dfp_tsc() : dfp_ticks()));
        t->depth--;
    }
    dfp_thread_release(t);
    return fast;
}

static NEVER_INLINE void end_any(df_scope scope)
{
    if (scope && !end_fast(scope, false))
        dfp_leader()->end(scope);
}

void df_scope_end(df_scope scope)
{
    if (dfp_gate() != DFP_GATE_CLOSED && !likely(end_fast(scope, true)))
        end_any(scope);
}

void df_operation_end(df_scope operation) __attribute__((alias("df_scope_end")));
void df_phase_end(df_scope phase) __attribute__((alias("df_scope_end")));

/* ---- Working for a scope ---- */

static inline bool matters(df_scope scope)
{
    return dfp_gate() != DFP_GATE_CLOSED && scope;
}

df_scope df_scope_current(void)
{
    return dfp_gate() == DFP_GATE_CLOSED ? 0 : dfp_leader()->current();
}

void df_scope_enter(df_scope scope)
{
    if (matters(scope))
        dfp_leader()->enter(scope);
}

void df_scope_leave(df_scope scope)
{
    if (matters(scope))
        dfp_leader()->leave(scope);
}

void df_scope_tag(df_scope scope, const char *key, const char *value)
{
    if (matters(scope))
        dfp_leader()->note(DFP_RECORD_TAG, scope, key, value, 0);
}

void df_scope_add(df_scope scope, const char *counter, int64_t amount)
{
    if (matters(scope))
        dfp_leader()->note(DFP_RECORD_ADD, scope, counter, NULL, amount);
}

void df_scope_result(df_scope scope, const char *result)
{
    if (matters(scope))
        dfp_leader()->note(DFP_RECORD_RESULT, scope, result, NULL, 0);
}
