/* The markers. A phase that ends in order takes the easy path: one word for its begin and one for its end.
 *
 * Room in the ring comes in three grades, so that what has begun can always end. Most records must leave all
 * of the reserve; ends of detached scopes and news of lost markers may take its loose part; ends and leaves
 * of the thread's own stays need not ask. */
#include "client/thread.h"

#include <errno.h>
#include <sys/auxv.h>

enum {
    STAY_RESERVE = 2 * DFP_DEPTH_LIMIT + 1,
    LOOSE_RESERVE = 4096,
    DETACHED_RESERVE_LIMIT = DFP_RING_WORDS / 2,
    EASY_WORDS = 512, /* between looks at the tail */
    RECENT_LIMIT = 256,
};

#define UNNAMED "(unnamed)"
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define likely(condition) __builtin_expect(!!(condition), 1)

/* ---- Room ---- */

static uint32_t spare_room(struct dfp_thread_state *t)
{
    if (!t->producer.ring)
        return 0;

    struct dfp_control *control = dfp_member.shared.control;
    int64_t detached = 2 * atomic_load_explicit(&t->open_detached, memory_order_relaxed);
    uint32_t room = dfp_producer_room(&t->producer), reserve = STAY_RESERVE + LOOSE_RESERVE;
    reserve += detached < 0                        ? 0
               : detached < DETACHED_RESERVE_LIMIT ? (uint32_t)detached
                                                   : DETACHED_RESERVE_LIMIT;
    uint32_t spare = room > reserve ? room - reserve : 0;

    if (room < DFP_RING_WORDS - DFP_RING_WORDS / 16) {
        int saved_errno = errno;
        dfp_shared_ring_doorbell(control);
        errno = saved_errno;
    }
    if (atomic_load_explicit(&control->ended, memory_order_relaxed)) {
        uint64_t capture = t->capture;
        atomic_compare_exchange_strong(&dfp_rendezvous.gate, &capture, DFP_GATE_CLOSED);
    }
    t->easy_until = t->producer.place.count + (spare < EASY_WORDS ? spare : EASY_WORDS);
    return spare;
}

static bool has_room(struct dfp_thread_state *t, uint32_t words)
{
    return t->producer.place.count + words <= t->easy_until || spare_room(t) >= words;
}

static inline void put_word(struct dfp_thread_state *t, uint64_t word)
{
    *dfp_producer_next(&t->producer) = word;
    dfp_producer_publish(&t->producer, 1);
}

static void put_handle(struct dfp_thread_state *t, enum dfp_record type, df_scope scope, uint64_t ticks)
{
    uint64_t *words = dfp_producer_next(&t->producer);

    words[0] = dfp_record_header(type, 0, ticks);
    words[1] = scope;
    dfp_producer_publish(&t->producer, 2);
}

static bool put_loose(struct dfp_thread_state *t, enum dfp_record type, df_scope scope)
{
    bool fits = has_room(t, 2) || (t->producer.ring && dfp_producer_room(&t->producer) >= STAY_RESERVE + 2);

    if (fits)
        put_handle(t, type, scope, dfp_ordered_ticks());
    return fits;
}

static void count_lost(struct dfp_thread_state *t, df_scope scope)
{
    if (!t->producer.ring) {
        dfp_member.shared.control->lost_markers++;
        return;
    }
    dfp_producer_count(&t->producer, DFP_LOSS_LOST, 1);
    if (scope != t->last_lost && !put_loose(t, DFP_RECORD_LOST, scope))
        dfp_producer_count(&t->producer, DFP_LOSS_UNTOLD, 1);
    t->last_lost = scope;
}

/* Cuts the text to the limit, between characters. */
static size_t measure(struct dfp_thread_state *t, const char **text, size_t limit)
{
    if (!*text) {
        *text = UNNAMED;
        if (t->producer.ring)
            dfp_producer_count(&t->producer, DFP_LOSS_INVALID, 1);
    }
    size_t len = strnlen(*text, limit + 1);
    if (len > limit) {
        for (len = limit; len > limit - 3 && ((*text)[len] & 0xc0) == 0x80;)
            len--;
        if (t->producer.ring)
            dfp_producer_count(&t->producer, DFP_LOSS_CUT, 1);
    }
    return len;
}

/* ---- Stays ---- */

static void push_stay(struct dfp_thread_state *t, df_scope scope, df_scope parent)
{
    t->stays[++t->depth] = (struct dfp_stay){scope, parent};
}

static uint32_t find_stay(const struct dfp_thread_state *t, df_scope scope, bool entered)
{
    uint32_t at = t->depth;

    while (at && (t->stays[at].scope != scope || (t->stays[at].parent == DFP_ENTERED) != entered))
        at--;
    return at;
}

static void remove_stays(struct dfp_thread_state *t, uint32_t from, uint32_t past)
{
    memmove(t->stays + from, t->stays + past, (t->depth + 1 - past) * sizeof *t->stays);
    t->depth -= past - from;
}

/* Takes off a scope, and the phases that its end closes. */
static void remove_ended(struct dfp_thread_state *t, df_scope scope)
{
    uint32_t kept = 0;
    df_scope last_removed = scope;

    for (uint32_t at = 1; at <= t->depth; at++) {
        struct dfp_stay stay = t->stays[at];
        if (stay.parent != DFP_ENTERED &&
            (stay.scope == scope || stay.parent == scope || stay.parent == last_removed))
            last_removed = stay.scope;
        else
            t->stays[++kept] = stay;
    }
    t->depth = kept;
}

static void send_mail(struct dfp_thread_state *owner, df_scope ended)
{
    uint32_t sent = owner->mail_sent;

    while (sent - owner->mail_read < DFP_DEPTH_LIMIT) {
        if (atomic_compare_exchange_weak(&owner->mail_sent, &sent, sent + 1)) {
            owner->mail[sent % DFP_DEPTH_LIMIT] = ended;
            return;
        }
    }
}

static void read_mail(struct dfp_thread_state *t)
{
    for (df_scope ended; (ended = t->mail[t->mail_read % DFP_DEPTH_LIMIT]); t->mail_read++) {
        t->mail[t->mail_read % DFP_DEPTH_LIMIT] = 0;
        uint32_t at = find_stay(t, ended, false);
        if (at)
            remove_stays(t, at, at + 1);
    }
}

/* ---- Begin ---- */

static inline uint32_t name_slot(const char *name, void *site)
{
    return (uint32_t)((((uintptr_t)name << 7) + (uintptr_t)site) * 0x9e3779b97f4a7c15u >> 56);
}

/* In the read-only part of the program itself. A library's could be unloaded, and another put in its place.
 */
static bool is_constant(const char *name)
{
    const Elf64_Phdr *parts = (const Elf64_Phdr *)getauxval(AT_PHDR), *end = parts + getauxval(AT_PHNUM);
    uintptr_t address = (uintptr_t)name;

    for (const Elf64_Phdr *part = parts; part < end; part++) {
        if (part->p_type == PT_PHDR) /* it comes first */
            address -= (uintptr_t)parts - part->p_vaddr;
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && address - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

static inline bool is_known_constant(const struct dfp_known_name *known, const char *name, void *site)
{
    return known->site == site && name && known->constant == name;
}

static inline bool is_known(const struct dfp_known_name *known, const char *name, void *site)
{
    return known->site == site && name &&
           (known->constant ? known->constant == name : !strcmp(known->text, name));
}

/* False when there is no room for the name and a begin after it. */
static bool tell_name(struct dfp_thread_state *t, uint32_t slot, const char *name, void *site)
{
    struct dfp_known_name *known = &t->names[slot];

    if (is_known(known, name, site))
        return has_room(t, 3);
    bool given = name;
    size_t len = measure(t, &name, DFP_NAME_LIMIT);
    if (!has_room(t, 2 + dfp_text_words(len) + 3))
        return false;

    uint64_t *words = dfp_producer_next(&t->producer);
    words[0] = dfp_record_header(DFP_RECORD_NAME, slot, dfp_ticks());
    words[1] = (uintptr_t)site;
    dfp_put_text(words + 2, name, len);
    dfp_producer_publish(&t->producer, 2 + dfp_text_words(len));
    bool whole = given && !name[len];
    known->constant = whole && is_constant(name) ? name : NULL;
    known->site = known->constant || (whole && len < sizeof known->text) ? site : NULL;
    if (known->site && !known->constant) {
        memcpy(known->text, name, len);
        known->text[len] = '\0';
    }
    return true;
}

static df_scope drop(struct dfp_thread_state *t)
{
    static _Atomic uint64_t dead_handles;

    if (t->producer.ring)
        dfp_producer_count(&t->producer, DFP_LOSS_DROPPED, 1);
    else
        dfp_member.shared.control->dropped_scopes++;
    return DFP_HANDLE_DEAD | (t->next_scope - dfp_handle_serial(t->next_scope)) |
           dfp_handle_serial(++dead_handles);
}

df_scope dfp_begin(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site)
{
    struct dfp_thread_state *t = dfp_thread_hold();
    bool detached = flags & DF_SCOPE_DETACHED;
    uint32_t slot = name_slot(name, site);
    df_scope scope;

    if (!t)
        return 0;
    read_mail(t);
    parent = record == DFP_RECORD_PHASE ? t->stays[t->depth].scope : parent;
    bool too_deep = !detached && t->depth == DFP_DEPTH_LIMIT;
    if (too_deep || parent & DFP_HANDLE_DEAD || !tell_name(t, slot, name, site)) {
        scope = drop(t);
    } else {
        uint64_t *words = dfp_producer_next(&t->producer);
        bool whole = record == DFP_RECORD_BEGIN;
        if (whole) {
            words[1] = parent;
            words[2] = flags;
        }
        words[0] = dfp_record_header(record, slot, whole && parent ? dfp_ordered_ticks() : dfp_ticks());
        dfp_producer_publish(&t->producer, whole ? 3 : 1);
        scope = t->next_scope++;
        if (detached)
            t->open_detached++;
    }
    if (detached)
        scope |= DFP_HANDLE_DETACHED;
    else if (!too_deep)
        push_stay(t, scope, parent == DFP_ENTERED ? 0 : parent);
    dfp_thread_release(t);
    return scope;
}

/* Gives 0 when it is not easy. With `plain` it makes no call, and so saves no register. */
static ALWAYS_INLINE df_scope begin_easily(enum dfp_record record, const char *name, void *site, bool plain)
{
    struct dfp_thread_state *t = dfp_self;
    uint32_t slot = name_slot(name, site);
    df_scope scope = 0;

    if (!likely(dfp_thread_try_hold(t)))
        return 0;
    df_scope parent = record == DFP_RECORD_PHASE ? t->stays[t->depth].scope : 0;
    if (likely(t->producer.place.count < t->easy_until && t->depth < DFP_DEPTH_LIMIT &&
               !(parent & DFP_HANDLE_DEAD) &&
               (plain ? dfp_member.ticks_are_tsc && is_known_constant(&t->names[slot], name, site)
                      : is_known(&t->names[slot], name, site)))) {
        scope = t->next_scope++;
        push_stay(t, scope, parent);
        put_word(t, dfp_record_header(record, slot, plain ? __rdtsc() : dfp_ticks()));
    }
    dfp_thread_release(t);
    return scope;
}

static NEVER_INLINE df_scope begin_any(enum dfp_record record, const char *name, void *site)
{
    df_scope scope = begin_easily(record, name, site, false);
    return likely(scope) ? scope : dfp_leader()->begin(record, 0, name, 0, site);
}

static ALWAYS_INLINE df_scope begin(enum dfp_record record, const char *name, void *site)
{
    if (dfp_gate() == DFP_GATE_CLOSED)
        return 0;

    df_scope scope = begin_easily(record, name, site, true);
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

/* ---- End ---- */

static void tell_owner(struct dfp_thread_state *t, df_scope scope)
{
    struct dfp_thread_state *owner = dfp_thread_of(scope);

    if (owner && (scope & (DFP_HANDLE_DETACHED | DFP_HANDLE_DEAD)) == DFP_HANDLE_DETACHED)
        owner->open_detached--;
    else if (owner && owner != t && !(scope & DFP_HANDLE_DETACHED))
        send_mail(owner, scope);
}

void dfp_end(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    bool own = !(scope & DFP_HANDLE_DETACHED) && find_stay(t, scope, false),
         alive = !(scope & DFP_HANDLE_DEAD);
    if (alive && own)
        put_handle(t, DFP_RECORD_END, scope, dfp_ticks());
    else if (alive && !put_loose(t, DFP_RECORD_END, scope))
        count_lost(t, scope);
    if (!own)
        tell_owner(t, scope);
    remove_ended(t, scope);
    dfp_thread_release(t);
}

static ALWAYS_INLINE bool end_easily(df_scope scope, bool plain)
{
    struct dfp_thread_state *t = dfp_self;

    if (!likely(dfp_thread_try_hold(t)))
        return false;
    const struct dfp_stay *top = &t->stays[t->depth];
    uint64_t begins_since = t->next_scope - 1 - scope;
    bool easy = top->scope == scope && top->parent != DFP_ENTERED && begins_since < RECENT_LIMIT &&
                (!plain || dfp_member.ticks_are_tsc);
    if (likely(easy)) {
        put_word(t, dfp_record_header(DFP_RECORD_END_RECENT, begins_since, plain ? __rdtsc() : dfp_ticks()));
        t->depth--;
    }
    dfp_thread_release(t);
    return easy;
}

static NEVER_INLINE void end_any(df_scope scope)
{
    if (scope && !end_easily(scope, false))
        dfp_leader()->end(scope);
}

void df_scope_end(df_scope scope)
{
    if (dfp_gate() != DFP_GATE_CLOSED && !likely(end_easily(scope, true)))
        end_any(scope);
}

void df_operation_end(df_scope operation) __attribute__((alias("df_scope_end")));
void df_phase_end(df_scope phase) __attribute__((alias("df_scope_end")));

/* ---- Working for a scope ---- */

df_scope dfp_current(void)
{
    struct dfp_thread_state *t = dfp_self;

    if (!dfp_thread_try_hold(t))
        return t && t->forked_capture == dfp_gate() ? t->forked_under : 0;
    read_mail(t);
    df_scope scope = t->stays[t->depth].scope;
    dfp_thread_release(t);
    return scope;
}

/* After an enter that was lost the thread stays in a dead twin of the scope, which its leave looks for. */
void dfp_enter(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    read_mail(t);
    bool alive = !(scope & DFP_HANDLE_DEAD), told = alive && t->depth < DFP_DEPTH_LIMIT && has_room(t, 2);
    if (told)
        put_handle(t, DFP_RECORD_ENTER, scope, dfp_ordered_ticks());
    else if (alive)
        count_lost(t, scope);
    if (t->depth < DFP_DEPTH_LIMIT)
        push_stay(t, told ? scope : scope | DFP_HANDLE_DEAD, DFP_ENTERED);
    dfp_thread_release(t);
}

/* Phases begun since the enter stay open, as a fiber's do, but are no longer current here. */
void dfp_leave(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    uint32_t told = find_stay(t, scope, true), untold = find_stay(t, scope | DFP_HANDLE_DEAD, true);
    uint32_t at = told > untold ? told : untold, past = at + 1;
    if (told > untold)
        put_handle(t, DFP_RECORD_LEAVE, scope, dfp_ticks());
    else if (!at && !(scope & DFP_HANDLE_DEAD) && t->producer.ring)
        dfp_producer_count(&t->producer, DFP_LOSS_INVALID, 1);
    while (at && past <= t->depth && t->stays[past].parent != DFP_ENTERED)
        past++;
    if (at)
        remove_stays(t, at, past);
    dfp_thread_release(t);
}

void dfp_note(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount)
{
    struct dfp_thread_state *t = scope & DFP_HANDLE_DEAD ? NULL : dfp_thread_hold();

    if (!t)
        return;
    size_t key_len = measure(t, &key, DFP_NAME_LIMIT);
    size_t value_len = record == DFP_RECORD_TAG ? measure(t, &value, DFP_VALUE_LIMIT) : 0;
    uint32_t size = (record == DFP_RECORD_ADD ? 3 : 2) + dfp_text_words(key_len) +
                    (record == DFP_RECORD_TAG ? dfp_text_words(value_len) : 0);
    if (has_room(t, size)) {
        uint64_t *words = dfp_producer_next(&t->producer);
        *words++ = dfp_record_header(record, 0, dfp_ordered_ticks());
        *words++ = scope;
        if (record == DFP_RECORD_ADD)
            *words++ = (uint64_t)amount;
        words = dfp_put_text(words, key, key_len);
        if (record == DFP_RECORD_TAG)
            dfp_put_text(words, value, value_len);
        dfp_producer_publish(&t->producer, size);
    } else {
        count_lost(t, scope);
    }
    dfp_thread_release(t);
}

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
