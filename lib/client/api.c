/* The public functions. A phase that ends in order takes the fast path here: one word for its begin and one
 * for its end. Everything else goes to the leading copy. */
#include "client/copies.h"
#include "client/markers.h"
#include "client/sums.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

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

/* The place is read once and passed in, since the compiler would read it again after the counter. It is never
 * the last word of a lap, which is left to the general markers. */
static ALWAYS_INLINE void put_word(struct dfp_thread_state *t, uint64_t at, uint64_t count, uint64_t word)
{
    t->producer.words[at] = word;
    t->producer.place.at = (uint32_t)at + 1;
    t->producer.place.count = count + 1;
    atomic_store_explicit(&t->producer.ring->head, count + 1, memory_order_release);
}

/* With `plain` it makes no call, and so saves no register. Each condition is marked, so that the usual way
 * takes no branch. */
static ALWAYS_INLINE bool begin_fast(enum dfp_record record, const char *name, void *site, bool plain,
                                     df_scope *scope)
{
    struct dfp_thread_state *t = dfp_self;

    if (!dfp_thread_try_hold_if(t, plain))
        return false;
    uint64_t slot = dfp_name_slot(name, site), depth = t->depth, count = t->producer.place.count;
    const struct dfp_known_name *known = &t->names[slot];
    df_scope parent = record == DFP_RECORD_PHASE ? t->stack[depth].scope : 0;
    bool fast = dfp_likely(count < t->fast_until) && dfp_likely(depth < DFP_DEPTH_LIMIT) &&
                dfp_likely(!(parent & DFP_HANDLE_DEAD)) &&
                (plain ? dfp_is_known_constant(known, name, site)
                       : !t->sums.header && dfp_is_known_name(known, name, site));
    if (fast) {
        *scope = t->next_scope++;
        dfp_stack_push(t, *scope, parent);
        uint64_t word = dfp_record_header(record, slot, plain ? dfp_tsc() : dfp_ticks());
        put_word(t, t->producer.place.at, count, word);
    }
    dfp_thread_release(t);
    return fast;
}

static inline bool is_summing(void)
{
    return dfp_self && dfp_self->sums.header;
}

static NEVER_INLINE df_scope begin_any(const char *name, void *site, enum dfp_record record)
{
    df_scope scope;

    if (is_summing() && (scope = dfp_sum_usual_begin(name, site, record == DFP_RECORD_OPERATION)))
        return scope;
    return begin_fast(record, name, site, false, &scope) ? scope
                                                         : dfp_leader()->begin(record, 0, name, 0, site);
}

static ALWAYS_INLINE df_scope begin(enum dfp_record record, const char *name, void *site)
{
    df_scope scope;

    if (dfp_unlikely(dfp_gate() == DFP_GATE_CLOSED))
        return 0;
    return begin_fast(record, name, site, true, &scope) ? scope : begin_any(name, site, record);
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

    if (!dfp_thread_try_hold_if(t, plain))
        return false;
    const struct dfp_scope_entry *top = &t->stack[t->depth];
    uint64_t begins_since = t->next_scope + ~scope, at = t->producer.place.at;
    bool fast = dfp_likely(top->scope == scope) && dfp_likely(top->parent != DFP_ENTERED) &&
                dfp_likely(begins_since < RECENT_LIMIT) && dfp_likely(at < DFP_RING_WORDS - 1) &&
                (plain || !t->sums.header);
    if (fast) {
        uint64_t word =
            dfp_record_header(DFP_RECORD_END_RECENT, begins_since, plain ? dfp_tsc() : dfp_ticks());
        put_word(t, at, t->producer.place.count, word);
        t->depth--;
    }
    dfp_thread_release(t);
    return fast;
}

static NEVER_INLINE void end_any(df_scope scope)
{
    if (scope && !(is_summing() ? dfp_sum_usual_end(scope) : end_fast(scope, false)))
        dfp_leader()->end(scope);
}

void df_scope_end(df_scope scope)
{
    if (dfp_likely(dfp_gate() != DFP_GATE_CLOSED) && !end_fast(scope, true))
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
