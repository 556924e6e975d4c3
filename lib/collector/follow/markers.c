#include "collector/follow/markers.h"

#include "collector/scopes/stretch.h"
#include "dfprof.h"

static void count_invalid(struct dfp_markers *m)
{
    m->capture->figures.stats[DFP_STAT_INVALID_MARKERS]++;
}

/* ---- Finding a scope by its handle ---- */

static void index_scope(struct dfp_markers *m, struct dfp_live_scope *scope)
{
    scope->home = NULL;
    scope->index_place = dfp_push(&m->indexed, scope) + 1;
    *dfp_map_slot(&m->by_handle, scope->handle, 0) = scope->index_place;
}

/* A host that writes over its ring can make a handle repeat. The map then has the later scope. */
static bool is_in_map(const struct dfp_markers *m, const struct dfp_live_scope *scope)
{
    return dfp_map_get(&m->by_handle, scope->handle, 0) == scope->index_place;
}

static void unindex_scope(struct dfp_markers *m, struct dfp_live_scope *scope)
{
    struct dfp_live_scope *moved = m->indexed.items[--m->indexed.len];

    if (is_in_map(m, scope))
        dfp_map_remove(&m->by_handle, scope->handle, 0);
    if (moved != scope && is_in_map(m, moved))
        *dfp_map_slot(&m->by_handle, moved->handle, 0) = scope->index_place;
    m->indexed.items[scope->index_place - 1] = moved;
    moved->index_place = scope->index_place;
    scope->index_place = 0;
}

static struct dfp_scope_entry *find_entry(const struct dfp_live_thread *thread, uint64_t handle, bool entered)
{
    for (uint32_t at = thread->entries.len; at--;)
        if (thread->entries.items[at].handle == handle && thread->entries.items[at].entered == entered)
            return &thread->entries.items[at];
    return NULL;
}

/* Most scopes never leave the thread that began them, which their handle names, and so need no index. */
struct dfp_live_scope *dfp_find_scope(const struct dfp_markers *m, uint64_t handle)
{
    const struct dfp_consumer *consumer =
        handle & DFP_HANDLE_DETACHED ? NULL : dfp_consumer_of(m->consumers, handle);
    const struct dfp_scope_entry *entry =
        consumer && consumer->owner ? find_entry(consumer->owner, handle, false) : NULL;
    uint32_t place = entry ? 0 : dfp_map_get(&m->by_handle, handle, 0);

    return entry ? entry->scope : place ? m->indexed.items[place - 1] : NULL;
}

/* ---- A thread's entries ---- */

static void find_current(struct dfp_live_thread *thread)
{
    thread->current = NULL;
    for (uint32_t at = thread->entries.len; at-- && !thread->current;)
        thread->current = thread->entries.items[at].scope;
}

static inline void push_entry(struct dfp_live_thread *thread, struct dfp_scope_entry entry)
{
    dfp_reserve(&thread->entries, (size_t)thread->entries.len + 1);
    thread->entries.items[thread->entries.len++] = entry;
    thread->current = entry.scope ? entry.scope : thread->current;
    thread->had_scope = true;
}

static void remove_entry(struct dfp_live_thread *thread, struct dfp_scope_entry *entry)
{
    for (const struct dfp_scope_entry *last = &thread->entries.items[--thread->entries.len]; entry < last;
         entry++)
        entry[0] = entry[1];
    find_current(thread);
}

static void emit_visit(struct dfp_markers *m, struct dfp_live_thread *thread,
                       const struct dfp_scope_entry *entry, uint64_t end_ns)
{
    struct dfp_visit_job visit = {entry->scope->serial, {entry->since_ns, end_ns, .thread = thread->id}};

    thread->outputs |= entry->scope->outputs;
    if (entry->scope != m->run)
        dfp_file_under(m->scopes, entry->scope,
                       dfp_emit_value(m->emitter, DFP_JOB_VISIT, entry->scope->outputs, visit));
}

void dfp_cut_visits(struct dfp_markers *m, dfp_outputs outputs)
{
    dfp_each (thread, &m->tasks->threads) {
        dfp_each (entry, &(*thread)->entries) {
            if (entry->entered && entry->scope && entry->scope->outputs & outputs) {
                emit_visit(m, *thread, entry, (*thread)->clock_ns);
                entry->since_ns = (*thread)->clock_ns;
            }
        }
    }
}

/* The entry itself remains, for the leave that is to come. */
static void end_visit(struct dfp_markers *m, struct dfp_live_thread *thread, struct dfp_scope_entry *entry)
{
    dfp_thread_array *visitors = &entry->scope->visitors;
    uint32_t at = visitors->len - 1;

    emit_visit(m, thread, entry, thread->clock_ns);
    while (visitors->items[at] != thread)
        at--;
    visitors->items[at] = visitors->items[--visitors->len];
    entry->scope = NULL;
    find_current(thread);
}

static void visit(struct dfp_markers *m, struct dfp_live_thread *thread, struct dfp_live_scope *scope,
                  uint64_t handle)
{
    if (scope) {
        dfp_push(&scope->visitors, thread);
        dfp_scope_include(m->scopes, scope, thread->process->outputs);
    }
    push_entry(thread, (struct dfp_scope_entry){scope, handle, thread->clock_ns, true});
}

static void leave(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t handle)
{
    struct dfp_scope_entry *entry = find_entry(thread, handle, true);

    if (!entry) {
        count_invalid(m);
        return;
    }
    if (entry->scope)
        end_visit(m, thread, entry);
    while (entry < dfp_last(&thread->entries) && !entry[1].entered) {
        index_scope(m, entry[1].scope);
        remove_entry(thread, entry + 1);
    }
    remove_entry(thread, entry);
}

/* ---- Begin and end ---- */

struct dfp_live_scope *dfp_phase_parent(const struct dfp_live_thread *thread)
{
    if (thread->current || !thread->forked)
        return thread->current;
    return thread->origin && thread->origin->open ? thread->origin : NULL;
}

static struct dfp_live_scope *find_parent(struct dfp_markers *m, const struct dfp_live_thread *thread,
                                          const struct dfp_event *event)
{
    if (event->marker.under_current)
        return dfp_phase_parent(thread);

    struct dfp_live_scope *parent = event->marker.number ? dfp_find_scope(m, event->marker.number) : NULL;
    if (event->marker.number && !parent)
        count_invalid(m);
    return parent;
}

static inline struct dfp_live_scope *open_scope(struct dfp_markers *m, struct dfp_live_thread *thread,
                                                struct dfp_live_scope *parent, uint64_t handle,
                                                const struct dfp_slot_name *name)
{
    if (!name || thread->entries.len > 2 * DFP_DEPTH_LIMIT ||
        (parent && parent->depth >= DFP_NESTING_LIMIT)) {
        m->capture->figures.stats[DFP_STAT_DROPPED_SCOPES]++;
        return NULL;
    }
    struct dfp_live_scope *scope = dfp_scope_begin(m->scopes, thread, parent, handle);
    scope->name = name->text;
    scope->site = name->site;
    scope->process = thread->process;
    thread->process->open_scopes++;
    thread->process->open_operations += !parent;
    return scope;
}

struct dfp_live_scope *dfp_push_scope(struct dfp_markers *m, struct dfp_live_thread *thread,
                                      struct dfp_live_scope *parent, uint64_t handle,
                                      const struct dfp_slot_name *name)
{
    struct dfp_live_scope *scope = open_scope(m, thread, parent, handle, name);

    if (scope) {
        scope->home = thread;
        push_entry(thread, (struct dfp_scope_entry){.scope = scope, .handle = handle});
    }
    return scope;
}

static void begin(struct dfp_markers *m, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_live_process *process = thread->process;
    struct dfp_live_scope *scope = open_scope(m, thread, find_parent(m, thread, event), event->marker.scope,
                                              thread->names ? &thread->names[event->marker.slot] : NULL);
    uint32_t flags = event->marker.flags;

    if (!scope)
        return;
    if (flags & ~(DF_SCOPE_DETACHED | DF_SCOPE_ALL_THREADS))
        count_invalid(m);
    if (event->marker.output)
        dfp_scope_include(m->scopes, scope,
                          dfp_output_bit(m->capture, event->marker.output) & m->capture->of_operations);
    if (flags & DF_SCOPE_ALL_THREADS) {
        scope->flags |= DFP_SCOPE_ALL_THREADS;
        dfp_push(&process->claims, scope);
    }
    if (flags & DF_SCOPE_DETACHED) {
        scope->flags |= DFP_SCOPE_DETACHED;
        index_scope(m, scope);
    } else {
        scope->home = thread;
        push_entry(thread, (struct dfp_scope_entry){.scope = scope, .handle = scope->handle});
    }
}

static void take_off_threads(struct dfp_markers *m, struct dfp_live_scope *scope, uint64_t time_ns)
{
    while (scope->visitors.len) {
        struct dfp_live_thread *thread = *dfp_last(&scope->visitors);
        struct dfp_scope_entry *entry = dfp_last(&thread->entries);
        while (entry->scope != scope || !entry->entered)
            entry--;
        dfp_thread_settle(m->waits, thread, time_ns);
        end_visit(m, thread, entry);
    }
    if (scope->home) {
        dfp_thread_settle(m->waits, scope->home, time_ns);
        remove_entry(scope->home, find_entry(scope->home, scope->handle, false));
        scope->home = NULL;
    }
}

static inline void take_off_process(struct dfp_live_process *process, const struct dfp_live_scope *scope)
{
    process->open_scopes--;
    process->open_operations -= !scope->parent;
    for (uint32_t at = process->claims.len; scope->flags & DFP_SCOPE_ALL_THREADS && at--;) {
        if (process->claims.items[at] == scope) {
            process->claims.items[at] = process->claims.items[--process->claims.len];
            break;
        }
    }
}

static inline void close_scope(struct dfp_markers *m, struct dfp_live_scope *scope, uint64_t time_ns,
                               uint32_t flags)
{
    if (scope->home || scope->visitors.len)
        take_off_threads(m, scope, time_ns);
    if (scope->index_place)
        unindex_scope(m, scope);
    if (scope->process)
        take_off_process(scope->process, scope);
    scope->process = NULL;
    scope->flags |= flags;
    dfp_scope_end(m->scopes, scope, time_ns);
}

static void mark_crossed(struct dfp_live_scope *scope)
{
    const struct dfp_live_thread *home = scope->home;

    for (const struct dfp_scope_entry *entry = dfp_last(&home->entries);
         entry->scope != scope || entry->entered; entry--) {
        if (!entry->entered && !entry->scope->parent) {
            entry->scope->flags |= DFP_SCOPE_CROSSED;
            scope->flags |= DFP_SCOPE_CROSSED;
        }
    }
}

static void end_scope(struct dfp_markers *m, struct dfp_live_thread *thread, struct dfp_live_scope *scope,
                      uint32_t flags)
{
    for (uint32_t at = thread->entries.len; at-- && scope->open_children;) {
        const struct dfp_scope_entry *entry = &thread->entries.items[at];
        if (!entry->entered && entry->scope != scope && dfp_scope_is_under(entry->scope, scope))
            close_scope(m, entry->scope, thread->clock_ns, DFP_SCOPE_UNCLOSED);
    }
    if (scope->home && !scope->parent && !flags)
        mark_crossed(scope);
    close_scope(m, scope, thread->clock_ns, flags);
}

static void end(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t handle)
{
    const struct dfp_scope_entry *top = thread->entries.len ? dfp_last(&thread->entries) : NULL;

    if (top && top->handle == handle && !top->entered) {
        struct dfp_live_scope *innermost = top->scope;
        innermost->home = NULL;
        thread->entries.len--;
        find_current(thread);
        close_scope(m, innermost, thread->clock_ns, 0);
        return;
    }
    struct dfp_live_scope *scope = dfp_find_scope(m, handle);
    if (!scope || scope->process != thread->process) {
        count_invalid(m);
        return;
    }
    end_scope(m, thread, scope, 0);
}

void dfp_end_stretch(struct dfp_markers *m, struct dfp_live_thread *thread)
{
    struct dfp_stretch *stretch = thread->stretch;

    if (!stretch)
        return;
    thread->process->open_operations -= stretch->has_operations;
    dfp_stretch_close(m->scopes, stretch);
    thread->stretch = NULL;
    find_current(thread);
}

void dfp_close_thread_scopes(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_end_stretch(m, thread);
    dfp_thread_settle(m->waits, thread, time_ns);
    while (thread->entries.len) {
        struct dfp_scope_entry *top = dfp_last(&thread->entries);
        if (top->entered)
            leave(m, thread, top->handle);
        else
            close_scope(m, top->scope, thread->clock_ns, DFP_SCOPE_UNCLOSED);
    }
}

void dfp_close_process_scopes(struct dfp_markers *m, struct dfp_live_process *process, uint64_t time_ns)
{
    for (uint32_t at = m->indexed.len; at-- && process->open_scopes;)
        if (m->indexed.items[at]->process == process)
            close_scope(m, m->indexed.items[at], time_ns, DFP_SCOPE_UNCLOSED);
}

/* ---- The other markers ---- */

struct dfp_slot_name dfp_learn_name(struct dfp_markers *m, struct dfp_live_thread *thread, const char *text,
                                    uint64_t site)
{
    uint32_t location = dfp_locate(m->stacks, thread->process, site - 1);

    if (!location && !m->capture->perf) {
        dfp_read_maps(m->tasks, thread->process);
        location = dfp_locate(m->stacks, thread->process, site - 1);
    }
    return (struct dfp_slot_name){dfp_emit_name(m->emitter, text), location};
}

static void annotate(struct dfp_markers *m, struct dfp_live_scope *scope, const struct dfp_event *event)
{
    uint32_t key = dfp_emit_name(m->emitter, event->marker.key);

    if (event->type == DFP_EVENT_RESULT) {
        scope->result = key;
        scope->written = 0;
    } else if (event->type == DFP_EVENT_ADD) {
        struct dfp_counter_job counter = {scope->serial,
                                          {.amount = (int64_t)event->marker.number, .name = key}};
        dfp_file_under(m->scopes, scope,
                       dfp_emit_value(m->emitter, DFP_JOB_COUNTER, scope->outputs, counter));
    } else {
        size_t size = strlen(event->marker.value) + 1;
        struct dfp_job *job =
            dfp_emit(m->emitter, DFP_JOB_TAG, scope->outputs, sizeof(struct dfp_tag_job) + size);
        struct dfp_tag_job *tag = (void *)job->payload;
        tag->scope = scope->serial;
        tag->key = key;
        memcpy(tag->value, event->marker.value, size);
        dfp_file_under(m->scopes, scope, job);
    }
}

static __attribute__((noinline)) void take_marker_about(struct dfp_markers *m, struct dfp_live_thread *thread,
                                                        const struct dfp_event *event)
{
    struct dfp_live_scope *scope = dfp_find_scope(m, event->marker.scope);

    if (event->type == DFP_EVENT_ENTER && thread->entries.len <= 2 * DFP_DEPTH_LIMIT)
        visit(m, thread, scope, event->marker.scope);
    else if (scope && event->type == DFP_EVENT_LOST_MARKER)
        scope->flags |= DFP_SCOPE_LOST_EVENTS;
    else if (scope && event->type != DFP_EVENT_ENTER)
        annotate(m, scope, event);
    if (!scope && event->type != DFP_EVENT_LOST_MARKER)
        count_invalid(m);
}

/* A marker whose thread was held up between reading the time and writing it counts from when the thread went
 * on. */
void dfp_take_marker(struct dfp_markers *m, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (event->type == DFP_EVENT_NAME) {
        if (!thread->names)
            thread->names = dfp_alloc(DFP_NAME_SLOTS, sizeof *thread->names);
        thread->names[event->marker.slot] =
            dfp_learn_name(m, thread, event->marker.key, event->marker.number);
        return;
    }
    dfp_thread_settle(m->waits, thread, dfp_capture_ns(m->capture, event->time_ns));
    if (event->type == DFP_EVENT_BEGIN)
        begin(m, thread, event);
    else if (event->type == DFP_EVENT_END)
        end(m, thread, event->marker.scope);
    else if (event->type == DFP_EVENT_LEAVE)
        leave(m, thread, event->marker.scope);
    else
        take_marker_about(m, thread, event);
}

/* ---- Scopes from outside ---- */

static struct dfp_live_scope *find_outside_scope(const struct dfp_markers *m,
                                                 const struct dfp_live_thread *thread, uint64_t handle)
{
    const struct dfp_scope_entry *entry = find_entry(thread, handle, false);

    return entry ? entry->scope : handle ? dfp_find_scope(m, handle) : NULL;
}

/* A host never tells of a dead handle, so those are free for us. */
uint64_t dfp_begin_outside_scope(struct dfp_markers *m, struct dfp_live_thread *thread,
                                 struct dfp_slot_name name, bool is_phase, uint64_t time_ns)
{
    dfp_thread_settle(m->waits, thread, time_ns);
    struct dfp_live_scope *scope = dfp_push_scope(m, thread, is_phase ? thread->current : NULL,
                                                  DFP_HANDLE_DEAD | m->scopes->last_serial, &name);
    return scope ? scope->handle : 0;
}

void dfp_tag_outside_scope(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t handle,
                           const char *key, const char *value)
{
    struct dfp_live_scope *scope = find_outside_scope(m, thread, handle);

    if (scope)
        annotate(m, scope,
                 &(struct dfp_event){.type = DFP_EVENT_TAG, .marker = {.key = key, .value = value}});
}

void dfp_end_outside_scope(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t handle,
                           uint64_t time_ns, uint32_t flags)
{
    struct dfp_live_scope *scope = find_outside_scope(m, thread, handle);

    dfp_thread_settle(m->waits, thread, time_ns);
    if (scope)
        end_scope(m, thread, scope, flags);
}

/* ---- Runs ---- */

void dfp_run_begin(struct dfp_markers *m, struct dfp_live_thread *thread, const char *name)
{
    uint32_t text = dfp_emit_name(m->emitter, name);

    m->run = dfp_scope_begin(m->scopes, thread, NULL, 0);
    m->run->name = text;
    dfp_run_enter(m, thread, thread->clock_ns);
}

void dfp_run_enter(struct dfp_markers *m, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_thread_settle(m->waits, thread, time_ns);
    visit(m, thread, m->run, 0);
}

void dfp_run_end(struct dfp_markers *m, int exit_status)
{
    m->run->result = dfp_emit_text(m->emitter, exit_status ? "error" : "ok");
    close_scope(m, m->run, m->capture->now_ns, 0);
    m->run = NULL;
}

void dfp_markers_deinit(struct dfp_markers *m)
{
    dfp_array_free(&m->indexed);
    dfp_map_free(&m->by_handle);
}
