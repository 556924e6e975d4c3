#include "client/markers.h"

#include "client/membership.h"
#include "client/room.h"
#include "client/sums.h"

#include <sys/auxv.h>

#define UNNAMED "(unnamed)"

/* ---- Records ---- */

/* A thread that once found no ring tries again with each marker that could be recorded. */
static void seek_ring(struct dfp_thread_state *t, df_scope scope)
{
    if (!t->producer.ring && !(scope & DFP_HANDLE_DEAD))
        dfp_thread_open_ring(t);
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
    bool fits = dfp_has_loose_room(t, 2);

    if (fits)
        put_handle(t, type, scope, dfp_ordered_ticks());
    return fits;
}

static void count_lost(struct dfp_thread_state *t, df_scope scope)
{
    if (!t->producer.ring) {
        dfp_member.mailbox->lost_markers++;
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

/* ---- Begin ---- */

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

/* False when there is no room for the name and a begin after it. */
static bool tell_name(struct dfp_thread_state *t, uint32_t slot, const char *name, void *site)
{
    struct dfp_known_name *known = &t->names[slot];

    if (dfp_is_known_name(known, name, site))
        return dfp_has_room(t, 3);
    bool given = name;
    size_t len = measure(t, &name, DFP_NAME_LIMIT);
    if (!dfp_has_room(t, 2 + dfp_text_words(len) + 3))
        return false;

    uint64_t *words = dfp_producer_next(&t->producer);
    words[0] = dfp_record_header(DFP_RECORD_NAME, slot, dfp_ticks());
    words[1] = (uintptr_t)site;
    dfp_put_text(words + 2, name, len);
    dfp_producer_publish(&t->producer, 2 + dfp_text_words(len));
    bool whole = given && !name[len];
    bool constant = whole && is_constant(name);
    known->constant = constant ? name : known->text;
    known->site = constant || (whole && len < sizeof known->text) ? site : NULL;
    if (known->site && !constant) {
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
        dfp_member.mailbox->dropped_scopes++;
    return DFP_HANDLE_DEAD | (t->next_scope - dfp_handle_serial(t->next_scope)) |
           dfp_handle_serial(++dead_handles);
}

df_scope dfp_begin(unsigned record, df_scope parent, const char *name, uint64_t flags, void *site)
{
    struct dfp_thread_state *t = dfp_thread_hold();
    bool detached = flags & DF_SCOPE_DETACHED;
    uint32_t slot = dfp_name_slot(name, site);
    df_scope scope;

    if (!t)
        return 0;
    df_scope current = dfp_stack_top(t);
    parent = record == DFP_RECORD_PHASE ? current : parent;
    seek_ring(t, parent);
    bool too_deep = !detached && t->depth == DFP_DEPTH_LIMIT;
    bool alive = !too_deep && !(parent & DFP_HANDLE_DEAD),
         is_operation = record != DFP_RECORD_PHASE && !parent;
    if (alive && !flags && (is_operation || parent == current) &&
        dfp_sum_begin(t, is_operation, name, site)) {
        scope = t->next_scope++;
    } else if (!alive || !tell_name(t, slot, name, site)) {
        scope = drop(t);
    } else {
        dfp_sums_close(t);
        dfp_sums_close_around(t, parent);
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
        dfp_stack_push(t, scope, parent == DFP_ENTERED ? 0 : parent);
    dfp_thread_release(t);
    return scope;
}

/* ---- End ---- */

static void tell_owner(struct dfp_thread_state *t, df_scope scope)
{
    struct dfp_thread_state *owner = dfp_thread_of(scope);

    if (owner && (scope & (DFP_HANDLE_DETACHED | DFP_HANDLE_DEAD)) == DFP_HANDLE_DETACHED)
        owner->open_detached--;
    else if (owner && owner != t && !(scope & DFP_HANDLE_DETACHED))
        dfp_stack_tell_ended(owner, scope);
}

void dfp_end(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    if (dfp_sum_end(t, scope)) {
        dfp_thread_release(t);
        return;
    }
    seek_ring(t, scope);
    uint32_t level = scope & DFP_HANDLE_DETACHED ? 0 : dfp_stack_find(t, scope, false);
    bool own = level, alive = !(scope & DFP_HANDLE_DEAD);
    if (alive || (own && level <= t->sums.outer_depth))
        dfp_sums_close(t);
    dfp_sums_close_around(t, scope);
    if (alive && own)
        put_handle(t, DFP_RECORD_END, scope, dfp_ticks());
    else if (alive && !put_loose(t, DFP_RECORD_END, scope))
        count_lost(t, scope);
    if (!own)
        tell_owner(t, scope);
    dfp_stack_remove_ended(t, scope);
    dfp_thread_release(t);
}

/* ---- Working for a scope ---- */

df_scope dfp_current(void)
{
    struct dfp_thread_state *t = dfp_self;

    if (!dfp_thread_try_hold(t))
        return t && t->forked_capture == dfp_gate() ? t->forked_under : 0;
    df_scope scope = dfp_stack_top(t);
    dfp_thread_release(t);
    return scope;
}

/* After an enter that was lost the thread stays in a dead twin of the scope, which its leave looks for. */
void dfp_enter(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    seek_ring(t, scope);
    dfp_stack_top(t);
    bool alive = !(scope & DFP_HANDLE_DEAD), told = alive && t->depth < DFP_DEPTH_LIMIT && dfp_has_room(t, 2);
    if (alive) {
        dfp_sums_close(t);
        dfp_sums_close_around(t, scope);
    }
    if (told)
        put_handle(t, DFP_RECORD_ENTER, scope, dfp_ordered_ticks());
    else if (alive)
        count_lost(t, scope);
    if (t->depth < DFP_DEPTH_LIMIT)
        dfp_stack_push(t, told ? scope : scope | DFP_HANDLE_DEAD, DFP_ENTERED);
    dfp_thread_release(t);
}

/* Phases begun since the enter stay open, as a fiber's do, but are no longer current here. */
void dfp_leave(df_scope scope)
{
    struct dfp_thread_state *t = dfp_thread_hold();

    if (!t)
        return;
    uint32_t told = dfp_stack_find(t, scope, true), untold = dfp_stack_find(t, scope | DFP_HANDLE_DEAD, true);
    uint32_t at = told > untold ? told : untold, past = at + 1;
    if (at && (told > untold || at < t->depth || at <= t->sums.outer_depth))
        dfp_sums_close(t);
    if (told > untold)
        put_handle(t, DFP_RECORD_LEAVE, scope, dfp_ticks());
    else if (!at && !(scope & DFP_HANDLE_DEAD) && t->producer.ring)
        dfp_producer_count(&t->producer, DFP_LOSS_INVALID, 1);
    while (at && past <= t->depth && t->stack[past].parent != DFP_ENTERED)
        past++;
    if (at)
        dfp_stack_remove(t, at, past);
    dfp_thread_release(t);
}

void dfp_note(unsigned record, df_scope scope, const char *key, const char *value, int64_t amount)
{
    struct dfp_thread_state *t = scope & DFP_HANDLE_DEAD ? NULL : dfp_thread_hold();

    if (!t)
        return;
    if (dfp_sum_note(t, record, scope, key, amount)) {
        dfp_thread_release(t);
        return;
    }
    seek_ring(t, scope);
    dfp_sums_close_around(t, scope);
    size_t key_len = measure(t, &key, DFP_NAME_LIMIT);
    size_t value_len = record == DFP_RECORD_TAG ? measure(t, &value, DFP_VALUE_LIMIT) : 0;
    uint32_t size = (record == DFP_RECORD_ADD ? 3 : 2) + dfp_text_words(key_len) +
                    (record == DFP_RECORD_TAG ? dfp_text_words(value_len) : 0);
    if (dfp_has_room(t, size)) {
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
