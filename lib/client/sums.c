#include "client/sums.h"

#include "client/room.h"

enum {
    ENTRY_LIMIT = DFP_SUM_INDEX_SLOTS / 4 * 3,
    /* An interrupt that copies a stack takes longer than this. It doubles after every so many intervals, so
     * that a thread whose scopes are all longer does not fill its ring with them. */
    SHORTEST_INTERVAL_TICKS = 1024,
    INTERVALS_A_DOUBLING = 256,
    GOING_ON_TICKS = 1 << 24, /* after a longer pause a flood is over */
    COMMITS_A_LOOK = 1 << 16, /* at whether the capture is over */
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* ---- Entries: the records of a stretch that are found again by their keys ---- */

static inline uint64_t *entry_at(const struct dfp_thread_state *t, uint32_t place)
{
    return t->producer.words + place;
}

static inline uint32_t *first_slot(struct dfp_thread_state *t, uint64_t key)
{
    return &t->sum_index[(key * GOLDEN_RATIO >> 40) % DFP_SUM_INDEX_SLOTS];
}

static inline uint32_t *next_slot(struct dfp_thread_state *t, const uint32_t *slot)
{
    return &t->sum_index[(size_t)(slot + 1 - t->sum_index) % DFP_SUM_INDEX_SLOTS];
}

/* Gives its words after the header, for the caller to fill and publish; NULL when there is no room. */
static uint64_t *start_entry(struct dfp_thread_state *t, uint32_t *slot, uint64_t key, uint32_t words)
{
    if (t->sums.entries == ENTRY_LIMIT || !dfp_has_room(t, 1 + words))
        return NULL;

    uint64_t *record = dfp_producer_next(&t->producer);
    record[0] = dfp_record_header(DFP_RECORD_EXIT, key >> 3 * DFP_SUM_KEY_BITS, t->sums.ticks);
    record[1] = key;
    *slot = (uint32_t)(record + 1 - t->producer.words);
    t->sums.entries++;
    return record + 1;
}

static __attribute__((noinline)) uint32_t add_entry(struct dfp_thread_state *t, uint32_t *slot, uint64_t key,
                                                    uint32_t words)
{
    uint64_t *entry = start_entry(t, slot, key, words);

    if (entry) {
        memset(entry + 1, 0, (words - 1) * sizeof *entry);
        dfp_producer_publish(&t->producer, 1 + words);
    }
    return *slot;
}

/* These give an entry's place, or 0 when it is new and there is no room. */
static inline uint32_t find_entry(struct dfp_thread_state *t, uint64_t key, uint32_t words)
{
    uint32_t *slot = first_slot(t, key);

    for (; *slot; slot = next_slot(t, slot))
        if (*entry_at(t, *slot) == key)
            return *slot;
    return add_entry(t, slot, key, words);
}

/* Text that is missing or too long is left to an ordinary marker, which counts the fault. */
static uint32_t find_text(struct dfp_thread_state *t, const char *text, void *site)
{
    uint64_t hash = (uintptr_t)site;
    size_t len = 0;

    for (; text && text[len] && len < DFP_NAME_LIMIT; len++)
        hash = hash * 33 + (uint8_t)text[len];
    if (!text || len == DFP_NAME_LIMIT)
        return 0;

    uint64_t key = dfp_sum_key(DFP_SUM_TEXT, hash * GOLDEN_RATIO >> (64 - 3 * DFP_SUM_KEY_BITS), 0, 0),
             *entry;
    uint32_t *slot = first_slot(t, key);
    for (; *slot; slot = next_slot(t, slot)) {
        entry = entry_at(t, *slot);
        if (entry[0] == key && entry[1] == (uintptr_t)site && entry[2] == len + 1 &&
            !memcmp(entry + 3, text, len))
            return *slot;
    }
    if ((entry = start_entry(t, slot, key, 2 + dfp_text_words(len + 1)))) {
        entry[1] = (uintptr_t)site;
        dfp_put_text(entry + 2, text, len + 1);
        dfp_producer_publish(&t->producer, 3 + dfp_text_words(len + 1));
    }
    return *slot;
}

/* The latest name of each slot is tried first, which saves hashing it. */
static inline uint32_t find_name(struct dfp_thread_state *t, const char *name, void *site)
{
    uint32_t *latest = &t->sum_names[dfp_name_slot(name, site)].text;
    const uint64_t *entry = entry_at(t, *latest);

    if (!*latest || !name || entry[1] != (uintptr_t)site || strcmp((const char *)(entry + 3), name) != 0)
        *latest = find_text(t, name, site);
    return *latest;
}

static __attribute__((noinline)) uint32_t find_new_path(struct dfp_thread_state *t, uint32_t parent,
                                                        bool is_operation, const char *name, void *site)
{
    uint32_t slot = dfp_name_slot(name, site), text = find_name(t, name, site);
    uint32_t path = text ? find_entry(t, dfp_sum_key(DFP_SUM_PATH, parent, text, is_operation), 1) : 0;

    if (dfp_is_known_constant(&t->names[slot], name, site))
        t->sum_names[slot] = (struct dfp_summed_name){text, path, parent, is_operation};
    return path;
}

/* A slot gets another known name only from an ordinary begin, which closes the stretch. */
static inline uint32_t find_path(struct dfp_thread_state *t, uint32_t parent, bool is_operation,
                                 const char *name, void *site)
{
    uint32_t slot = dfp_name_slot(name, site);
    const struct dfp_summed_name *latest = &t->sum_names[slot];

    return dfp_is_known_constant(&t->names[slot], name, site) && latest->path && latest->parent == parent &&
                   latest->is_operation == is_operation
               ? latest->path
               : find_new_path(t, parent, is_operation, name, site);
}

/* ---- Commits ---- */

static __attribute__((noinline)) void tell_interval(struct dfp_thread_state *t, uint64_t ticks)
{
    struct dfp_sums *s = &t->sums;
    bool sampled = s->sampled;

    s->sampled = false;
    /* Half of the room is kept for cells. */
    if ((ticks - s->ticks < s->long_ticks && !sampled) || !dfp_has_room(t, DFP_SUMS_WORDS / 2)) {
        s->header->has_untold_intervals = true;
        return;
    }
    uint64_t *words = dfp_producer_next(&t->producer);
    words[0] = dfp_record_header(DFP_RECORD_EXIT, DFP_SUM_INSIDE, s->ticks);
    words[1] = dfp_sum_key(DFP_SUM_INSIDE, s->header->frames[s->depth].path, s->depth, 0);
    dfp_producer_publish(&t->producer, 2);
    *dfp_producer_next(&t->producer) = dfp_record_header(DFP_RECORD_EXIT, DFP_SUM_UNSEEN, ticks);
    dfp_producer_publish(&t->producer, 1);
    s->long_ticks <<= !sampled && ++s->intervals % INTERVALS_A_DOUBLING == 0;
}

/* The time of a begin or an end. It never goes back within a stretch. */
static inline uint64_t read_time(struct dfp_thread_state *t)
{
    uint64_t ticks = dfp_ticks();

    if (ticks < t->sums.ticks)
        return t->sums.ticks;
    if (ticks - t->sums.ticks >= SHORTEST_INTERVAL_TICKS || t->sums.sampled)
        tell_interval(t, ticks);
    return ticks;
}

static inline struct dfp_sum_commit *next_commit(struct dfp_sums *s)
{
    return &s->header->commits[!dfp_sum_turn(s->word)];
}

/* The caller fills in a cell's new value first. False when the stretch turns out to have been closed. */
static inline __attribute__((always_inline)) bool commit(struct dfp_thread_state *t, uint64_t ticks,
                                                         uint32_t depth, uint64_t covered, uint32_t cell)
{
    struct dfp_sums *s = &t->sums;
    struct dfp_sum_commit *next = next_commit(s);
    uint64_t word = s->word;

    next->ticks = ticks;
    next->head = t->producer.place.count;
    next->next_scope = t->next_scope + (depth > s->depth);
    next->covered = covered;
    next->depth = depth;
    next->cell = cell;
    if (!atomic_compare_exchange_strong(&t->producer.ring->sums, &word, s->word + 2)) {
        dfp_sums_close(t);
        return false;
    }
    s->word += 2;
    s->ticks = ticks;
    s->depth = depth;
    s->header->frames[depth].covered = covered;
    if (cell)
        *(struct dfp_sum_cell *)entry_at(t, cell) = next->value;
    if (s->word / 2 % COMMITS_A_LOOK == 0)
        dfp_spare_room(t);
    return true;
}

/* ---- Markers ---- */

/* After a stretch that saved no room the thread waits, unless it has come out of the scope that it was in. */
static bool open_stretch(struct dfp_thread_state *t)
{
    struct dfp_sums *s = &t->sums;
    uint64_t head = t->producer.place.count;

    bool goes_on = s->goes_on && dfp_ticks() - s->ticks < GOING_ON_TICKS;

    s->goes_on = false;
    if (!dfp_has_room(t, 2 * DFP_SUM_HEADER_WORDS) || !(t->pressed || goes_on) ||
        dfp_member.control->keeps_detail || (head < s->retry_head && t->depth >= s->outer_depth))
        return false;

    uint64_t *record = dfp_producer_next(&t->producer), ticks = dfp_ticks();
    memset(t->sum_index, 0, sizeof t->sum_index);
    memset(t->sum_names, 0, sizeof t->sum_names);
    *s = (struct dfp_sums){.header = memset(record + 1, 0, sizeof *s->header),
                           .word = s->word + 2,
                           .ticks = ticks,
                           .long_ticks = SHORTEST_INTERVAL_TICKS,
                           .first_ticks = ticks,
                           .first_head = head,
                           .goes_on = goes_on,
                           .outer_depth = t->depth};
    record[0] = dfp_record_header(DFP_RECORD_EXIT, DFP_SUM_OPEN, ticks);
    s->header->commits[dfp_sum_turn(s->word)] =
        (struct dfp_sum_commit){.ticks = ticks, .next_scope = t->next_scope};
    t->producer.ring->sums = s->word;
    t->summing_ring = t->producer.ring;
    t->summing_capture = t->capture;
    t->first_summed = t->next_scope;
    t->fast_capture = DFP_NO_CAPTURE;
    dfp_producer_publish(&t->producer, 1 + DFP_SUM_HEADER_WORDS);
    return true;
}

static inline __attribute__((always_inline)) bool sum_begin(struct dfp_thread_state *t, bool is_operation,
                                                            const char *name, void *site)
{
    struct dfp_sums *s = &t->sums;

    /* A cell cannot tell the time of an operation inside its scopes from their own. */
    if (s->depth == DFP_SUM_DEPTH_LIMIT || (is_operation && s->depth))
        return false;

    struct dfp_sum_frame *top = &s->header->frames[s->depth];
    uint32_t path = find_path(t, top->path, is_operation, name, site);
    if (!path)
        return false;
    uint64_t ticks = read_time(t);
    top[1] = (struct dfp_sum_frame){.scope = t->next_scope, .start = ticks, .path = path};
    return commit(t, ticks, s->depth + 1, 0, 0);
}

/* The collector may just have closed the stretch, in which case the next can begin with this scope. */
bool dfp_sum_begin(struct dfp_thread_state *t, bool is_operation, const char *name, void *site)
{
    if (t->sums.header && sum_begin(t, is_operation, name, site))
        return true;
    return !t->sums.header && open_stretch(t) && sum_begin(t, is_operation, name, site);
}

df_scope dfp_sum_usual_begin(const char *name, void *site, bool is_operation)
{
    struct dfp_thread_state *t = dfp_self;
    df_scope scope = 0;

    if (!dfp_thread_try_hold(t))
        return 0;
    df_scope parent = is_operation ? 0 : t->stack[t->depth].scope;
    if (t->sums.header && t->depth < DFP_DEPTH_LIMIT && !(parent & DFP_HANDLE_DEAD) &&
        t->ended_sent == t->ended_read && sum_begin(t, is_operation, name, site))
        dfp_stack_push(t, scope = t->next_scope++, parent);
    dfp_thread_release(t);
    return scope;
}

bool dfp_sum_end(struct dfp_thread_state *t, df_scope scope)
{
    struct dfp_sums *s = &t->sums;

    if (!s->depth || s->header->frames[s->depth].scope != scope || t->stack[t->depth].scope != scope)
        return false;

    const struct dfp_sum_frame *top = &s->header->frames[s->depth];
    uint64_t ticks = read_time(t), duration = ticks - top->start;
    uint32_t cell =
        find_entry(t, dfp_sum_key(DFP_SUM_CELL, top->path, top->outcome, dfp_duration_bucket(duration)),
                   DFP_SUM_CELL_WORDS);
    if (cell) {
        const struct dfp_sum_cell *old = (const void *)entry_at(t, cell);
        next_commit(s)->value =
            (struct dfp_sum_cell){.key = old->key,
                                  .count = old->count + 1,
                                  .total = old->total + duration,
                                  .own = old->own + duration - top->covered,
                                  .min = old->count && old->min < duration ? old->min : duration,
                                  .max = old->max > duration ? old->max : duration};
    }
    if (!commit(t, ticks, s->depth - 1, top[-1].covered + (cell ? duration : top->covered), cell))
        return false;
    if (!cell)
        dfp_producer_count(&t->producer, DFP_LOSS_DROPPED, 1);
    t->depth--;
    return true;
}

__attribute__((flatten)) bool dfp_sum_usual_end(df_scope scope)
{
    struct dfp_thread_state *t = dfp_self;

    if (!dfp_thread_try_hold(t))
        return false;
    bool done = dfp_sum_end(t, scope);
    dfp_thread_release(t);
    return done;
}

/* For a scope that is not summed, `frame` is NULL and `level` its place on the thread's stack. */
static uint32_t prepare_counter(struct dfp_thread_state *t, struct dfp_sum_frame *frame, uint32_t level,
                                const char *key, int64_t amount)
{
    uint32_t text = find_name(t, key, NULL);
    uint32_t cell = text ? find_entry(t, dfp_sum_key(DFP_SUM_COUNTER, frame ? frame->path : 0, text, level),
                                      DFP_SUM_CELL_WORDS)
                         : 0;

    if (cell) {
        struct dfp_sum_cell *value = &next_commit(&t->sums)->value;
        *value = *(const struct dfp_sum_cell *)entry_at(t, cell);
        value->count++;
        value->scope = t->stack[level].scope;
        if (__builtin_add_overflow(value->amount, amount, &value->amount))
            value->amount = amount < 0 ? INT64_MIN : INT64_MAX;
    }
    return cell;
}

static uint32_t outer_level(const struct dfp_thread_state *t, df_scope scope)
{
    uint32_t level = t->sums.outer_depth;

    while (level && t->stack[level].scope != scope)
        level--;
    return level;
}

/* Tags cannot be summed, so they are lost. A frame's outcome changes ahead of the commit, which is harmless:
 * if that fails, an ordinary marker says the same. */
bool dfp_sum_note(struct dfp_thread_state *t, unsigned record, df_scope scope, const char *key,
                  int64_t amount)
{
    struct dfp_sums *s = &t->sums;

    if (s->header && t->producer.ring->sums & DFP_SUM_CLOSED)
        dfp_sums_close(t);
    if (!s->header)
        return false;

    uint32_t depth = s->depth, cell = 0, result = 0;
    while (depth && s->header->frames[depth].scope != scope)
        depth--;
    struct dfp_sum_frame *frame = depth ? &s->header->frames[depth] : NULL;
    uint32_t level = frame ? 0 : outer_level(t, scope);
    if (record == DFP_RECORD_ADD && (frame || level))
        cell = prepare_counter(t, frame, level, key, amount);
    else if (record == DFP_RECORD_RESULT && frame)
        result = find_name(t, key, NULL);
    if (!frame && !cell)
        return false;

    if (cell && frame)
        frame->has_counter = true;
    else if (result)
        frame->outcome = (2 * result | (frame->outcome & DFP_OUTCOME_LOST_MARKER)) & INT32_MAX;
    else if (!cell)
        frame->outcome |= DFP_OUTCOME_LOST_MARKER;
    if (!commit(t, s->ticks, s->depth, s->header->frames[s->depth].covered, cell))
        return false;
    if (!cell && !result)
        dfp_producer_count(&t->producer, DFP_LOSS_LOST, 1);
    return true;
}
