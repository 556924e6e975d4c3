/* Follows each thread's stays as its client does, in markers.c, and keeps the time of every scope. */
#include "collector/collector.h"

#include "dfprof.h"

/* Explicit parents can nest deeper than a thread's stays. Readers stop at 65,536. */
enum { NESTING_LIMIT = 60000 };

static void count_invalid(struct dfp_collector *c)
{
    c->figures.stats[DFP_STAT_INVALID_MARKERS]++;
}

/* ---- Finding a scope by its handle ---- */

static void index_scope(struct dfp_collector *c, struct dfp_live_scope *scope)
{
    scope->home = NULL;
    scope->index_place = dfp_push(&c->indexed, scope) + 1;
    *dfp_map_slot(&c->scopes_by_handle, scope->handle, 0) = scope->index_place;
}

/* A host that writes over its ring can make a handle repeat. The map then has the later scope. */
static bool is_in_map(const struct dfp_collector *c, const struct dfp_live_scope *scope)
{
    return dfp_map_get(&c->scopes_by_handle, scope->handle, 0) == scope->index_place;
}

static void unindex_scope(struct dfp_collector *c, struct dfp_live_scope *scope)
{
    struct dfp_live_scope *moved = c->indexed.items[--c->indexed.len];

    if (is_in_map(c, scope))
        dfp_map_remove(&c->scopes_by_handle, scope->handle, 0);
    if (moved != scope && is_in_map(c, moved))
        *dfp_map_slot(&c->scopes_by_handle, moved->handle, 0) = scope->index_place;
    c->indexed.items[scope->index_place - 1] = moved;
    moved->index_place = scope->index_place;
    scope->index_place = 0;
}

static struct dfp_live_stay *find_stay(const struct dfp_live_thread *thread, uint64_t handle, bool entered)
{
    for (uint32_t at = thread->stays.len; at--;)
        if (thread->stays.items[at].handle == handle && thread->stays.items[at].entered == entered)
            return &thread->stays.items[at];
    return NULL;
}

/* Most scopes never leave the thread that began them, which their handle names, and so need no index. */
struct dfp_live_scope *dfp_find_scope(const struct dfp_collector *c, uint64_t handle)
{
    const struct dfp_consumer *consumer =
        handle & DFP_HANDLE_DETACHED ? NULL : dfp_consumer_of(&c->consumers, handle);
    const struct dfp_live_stay *stay =
        consumer && consumer->owner ? find_stay(consumer->owner, handle, false) : NULL;
    uint32_t place = stay ? 0 : dfp_map_get(&c->scopes_by_handle, handle, 0);

    return stay ? stay->scope : place ? c->indexed.items[place - 1] : NULL;
}

/* ---- Stays ---- */

void dfp_thread_settle(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns)
{
    if (time_ns <= thread->clock_ns)
        return;
    if (thread->waiter)
        dfp_waiter_settle(c, thread, time_ns);
    if (thread->current) {
        thread->current->self_active_ns += time_ns - thread->clock_ns;
        thread->current->stated = 0;
    }
    thread->clock_ns = time_ns;
}

static void find_current(struct dfp_live_thread *thread)
{
    thread->current = NULL;
    for (uint32_t at = thread->stays.len; at-- && !thread->current;)
        thread->current = thread->stays.items[at].scope;
}

static void push_stay(struct dfp_live_thread *thread, struct dfp_live_stay stay)
{
    dfp_push(&thread->stays, stay);
    thread->current = stay.scope ? stay.scope : thread->current;
    thread->had_scope = true;
}

static void remove_stay(struct dfp_live_thread *thread, struct dfp_live_stay *stay)
{
    for (const struct dfp_live_stay *last = &thread->stays.items[--thread->stays.len]; stay < last; stay++)
        stay[0] = stay[1];
    find_current(thread);
}

/* The stay itself remains, for the leave that is to come. */
static void end_visit(struct dfp_collector *c, struct dfp_live_thread *thread, struct dfp_live_stay *stay)
{
    dfp_thread_array *visitors = &stay->scope->visitors;
    uint32_t at = visitors->len - 1;

    dfp_emit_visit(c, thread, stay, thread->clock_ns);
    while (visitors->items[at] != thread)
        at--;
    visitors->items[at] = visitors->items[--visitors->len];
    stay->scope = NULL;
    find_current(thread);
}

static void visit(struct dfp_collector *c, struct dfp_live_thread *thread, struct dfp_live_scope *scope,
                  uint64_t handle)
{
    if (scope) {
        dfp_push(&scope->visitors, thread);
        dfp_scope_include(c, scope, thread->process->outputs);
    }
    push_stay(thread, (struct dfp_live_stay){scope, handle, thread->clock_ns, true});
}

static void leave(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t handle)
{
    struct dfp_live_stay *stay = find_stay(thread, handle, true);

    if (!stay) {
        count_invalid(c);
        return;
    }
    if (stay->scope)
        end_visit(c, thread, stay);
    while (stay < dfp_last(&thread->stays) && !stay[1].entered) {
        index_scope(c, stay[1].scope);
        remove_stay(thread, stay + 1);
    }
    remove_stay(thread, stay);
}

/* ---- Begin and end ---- */

static inline struct dfp_live_scope *new_scope(struct dfp_collector *c, struct dfp_live_thread *thread,
                                               struct dfp_live_scope *parent, uint64_t handle)
{
    struct dfp_live_scope *scope = c->free_scopes.len ? c->free_scopes.items[--c->free_scopes.len] : NULL;

    if (!scope)
        dfp_push(&c->scopes, scope = dfp_alloc(1, sizeof *scope));
    scope->handle = handle;
    scope->serial = ++c->last_serial;
    scope->start_ns = thread->clock_ns;
    scope->self_active_ns = scope->covered_ns = scope->stated = 0;
    scope->parent = parent;
    scope->operation = parent ? parent->operation : scope;
    scope->depth = parent ? parent->depth + 1 : 0;
    scope->thread = thread->id;
    scope->result = scope->site = scope->flags = scope->open_children = 0;
    scope->references = 1;
    scope->open = true;
    scope->outputs = thread->process->outputs;
    scope->holding = !parent && c->summaries && scope->outputs & c->first;
    /* An operation that is begun inside a profiled one goes in its files too. */
    if (parent || thread->current)
        scope->outputs |= (parent ? parent : thread->current)->outputs & c->of_operations;
    if (parent) {
        parent->references++;
        if (!parent->open_children++)
            parent->covered_since_ns = DFP_MAX(scope->start_ns, parent->start_ns);
        if (scope->outputs & ~parent->outputs)
            dfp_scope_include(c, parent, scope->outputs);
    }
    c->figures.scopes++;
    return scope;
}

static struct dfp_live_scope *find_parent(struct dfp_collector *c, const struct dfp_live_thread *thread,
                                          const struct dfp_event *event)
{
    if (event->marker.under_current && (thread->current || !thread->forked))
        return thread->current;
    if (event->marker.under_current)
        return thread->origin && thread->origin->open ? thread->origin : NULL;

    struct dfp_live_scope *parent = event->marker.number ? dfp_find_scope(c, event->marker.number) : NULL;
    if (event->marker.number && !parent)
        count_invalid(c);
    return parent;
}

static void begin(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_live_process *process = thread->process;
    struct dfp_live_scope *parent = find_parent(c, thread, event);
    uint32_t flags = event->marker.flags;

    if (!thread->names || thread->stays.len > 2 * DFP_DEPTH_LIMIT ||
        (parent && parent->depth >= NESTING_LIMIT)) {
        c->figures.stats[DFP_STAT_DROPPED_SCOPES]++;
        return;
    }
    struct dfp_live_scope *scope = new_scope(c, thread, parent, event->marker.scope);
    scope->name = thread->names[event->marker.slot].text;
    scope->site = thread->names[event->marker.slot].site;
    scope->process = process;
    process->open_scopes++;
    process->open_operations += !parent;
    if (flags & ~(DF_SCOPE_DETACHED | DF_SCOPE_ALL_THREADS))
        count_invalid(c);
    if (event->marker.output)
        dfp_scope_include(c, scope, dfp_output_bit(c, event->marker.output) & c->of_operations);
    if (flags & DF_SCOPE_ALL_THREADS) {
        scope->flags |= DFP_SCOPE_ALL_THREADS;
        dfp_push(&process->claims, scope);
    }
    if (flags & DF_SCOPE_DETACHED) {
        scope->flags |= DFP_SCOPE_DETACHED;
        index_scope(c, scope);
    } else {
        scope->home = thread;
        push_stay(thread, (struct dfp_live_stay){.scope = scope, .handle = scope->handle});
    }
}

void dfp_scope_release(struct dfp_collector *c, struct dfp_live_scope *scope)
{
    for (; scope && --scope->references == 0; scope = scope->parent) {
        if (scope->holding)
            dfp_judge_held(c, scope);
        dfp_push(&c->free_scopes, scope);
    }
}

static void take_off_threads(struct dfp_collector *c, struct dfp_live_scope *scope, uint64_t time_ns)
{
    while (scope->visitors.len) {
        struct dfp_live_thread *thread = *dfp_last(&scope->visitors);
        struct dfp_live_stay *stay = dfp_last(&thread->stays);
        while (stay->scope != scope || !stay->entered)
            stay--;
        dfp_thread_settle(c, thread, time_ns);
        end_visit(c, thread, stay);
    }
    if (scope->home) {
        dfp_thread_settle(c, scope->home, time_ns);
        remove_stay(scope->home, find_stay(scope->home, scope->handle, false));
        scope->home = NULL;
    }
}

static void take_off_process(struct dfp_live_process *process, const struct dfp_live_scope *scope)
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

static void cover_until(struct dfp_live_scope *scope, uint64_t time_ns)
{
    scope->covered_ns += DFP_MAX(time_ns, scope->covered_since_ns) - scope->covered_since_ns;
}

static void close_scope(struct dfp_collector *c, struct dfp_live_scope *scope, uint64_t time_ns,
                        uint32_t flags)
{
    take_off_threads(c, scope, time_ns);
    if (scope->index_place)
        unindex_scope(c, scope);
    if (scope->process)
        take_off_process(scope->process, scope);
    scope->process = NULL;
    scope->open = false;
    scope->flags |= flags;
    scope->end_ns = DFP_MAX(time_ns, scope->start_ns);
    if (scope->open_children)
        cover_until(scope, scope->end_ns);
    if (scope->parent && --scope->parent->open_children == 0 && scope->parent->open)
        cover_until(scope->parent, scope->end_ns);
    dfp_emit_scope(c, scope, scope->outputs);
    dfp_scope_release(c, scope);
}

static bool is_under(const struct dfp_live_scope *scope, const struct dfp_live_scope *ancestor)
{
    while (scope->depth > ancestor->depth)
        scope = scope->parent;
    return scope == ancestor;
}

static void mark_crossed(struct dfp_live_scope *scope)
{
    const struct dfp_live_thread *home = scope->home;

    for (const struct dfp_live_stay *stay = dfp_last(&home->stays); stay->scope != scope || stay->entered;
         stay--) {
        if (!stay->entered && !stay->scope->parent) {
            stay->scope->flags |= DFP_SCOPE_CROSSED;
            scope->flags |= DFP_SCOPE_CROSSED;
        }
    }
}

static void end(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t handle)
{
    const struct dfp_live_stay *top = thread->stays.len ? dfp_last(&thread->stays) : NULL;

    if (top && top->handle == handle && !top->entered) {
        struct dfp_live_scope *innermost = top->scope;
        innermost->home = NULL;
        thread->stays.len--;
        find_current(thread);
        close_scope(c, innermost, thread->clock_ns, 0);
        return;
    }
    struct dfp_live_scope *scope = dfp_find_scope(c, handle);
    if (!scope || scope->process != thread->process) {
        count_invalid(c);
        return;
    }
    for (uint32_t at = thread->stays.len; at-- && scope->open_children;) {
        const struct dfp_live_stay *stay = &thread->stays.items[at];
        if (!stay->entered && stay->scope != scope && is_under(stay->scope, scope))
            close_scope(c, stay->scope, thread->clock_ns, DFP_SCOPE_UNCLOSED);
    }
    if (scope->home && !scope->parent)
        mark_crossed(scope);
    close_scope(c, scope, thread->clock_ns, 0);
}

void dfp_close_thread_scopes(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_thread_settle(c, thread, time_ns);
    while (thread->stays.len) {
        struct dfp_live_stay *top = dfp_last(&thread->stays);
        if (top->entered)
            leave(c, thread, top->handle);
        else
            close_scope(c, top->scope, thread->clock_ns, DFP_SCOPE_UNCLOSED);
    }
}

void dfp_close_process_scopes(struct dfp_collector *c, struct dfp_live_process *process, uint64_t time_ns)
{
    for (uint32_t at = c->indexed.len; at-- && process->open_scopes;)
        if (c->indexed.items[at]->process == process)
            close_scope(c, c->indexed.items[at], time_ns, DFP_SCOPE_UNCLOSED);
}

/* ---- The other markers ---- */

static void learn_name(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_location site = dfp_space_locate(thread->process->space, event->marker.number - 1);

    if (!site.binary && !c->perf) {
        dfp_read_maps(c, thread->process);
        site = dfp_space_locate(thread->process->space, event->marker.number - 1);
    }
    if (!thread->names)
        thread->names = dfp_alloc(DFP_NAME_SLOTS, sizeof *thread->names);
    thread->names[event->marker.slot] = (struct dfp_told_name){
        dfp_emit_name(c, event->marker.key), site.binary ? dfp_unwinder_intern(c->unwinder, site) : 0};
    dfp_emit_locations(c);
}

static void annotate(struct dfp_collector *c, struct dfp_live_scope *scope, const struct dfp_event *event)
{
    uint32_t key = dfp_emit_name(c, event->marker.key);

    if (event->type == DFP_EVENT_RESULT) {
        scope->result = key;
        scope->stated = 0;
    } else if (event->type == DFP_EVENT_ADD) {
        struct dfp_counter_job counter = {scope->serial,
                                          {.amount = (int64_t)event->marker.number, .name = key}};
        dfp_file_under(c, scope, dfp_emit_value(c, DFP_JOB_COUNTER, scope->outputs, counter));
    } else {
        size_t size = strlen(event->marker.value) + 1;
        struct dfp_job *job = dfp_emit(c, DFP_JOB_TAG, scope->outputs, sizeof(struct dfp_tag_job) + size);
        struct dfp_tag_job *tag = (void *)job->payload;
        tag->scope = scope->serial;
        tag->key = key;
        memcpy(tag->value, event->marker.value, size);
        dfp_file_under(c, scope, job);
    }
}

static void take_marker_about(struct dfp_collector *c, struct dfp_live_thread *thread,
                              const struct dfp_event *event)
{
    struct dfp_live_scope *scope = dfp_find_scope(c, event->marker.scope);

    if (event->type == DFP_EVENT_ENTER && thread->stays.len <= 2 * DFP_DEPTH_LIMIT)
        visit(c, thread, scope, event->marker.scope);
    else if (scope && event->type == DFP_EVENT_LOST_MARKER)
        scope->flags |= DFP_SCOPE_LOST_EVENTS;
    else if (scope && event->type != DFP_EVENT_ENTER)
        annotate(c, scope, event);
    if (!scope && event->type != DFP_EVENT_LOST_MARKER)
        count_invalid(c);
}

/* A marker whose thread was held up between reading the time and writing it counts from when the thread went
 * on. */
void dfp_take_marker(struct dfp_collector *c, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    if (event->type == DFP_EVENT_NAME) {
        learn_name(c, thread, event);
        return;
    }
    dfp_thread_settle(c, thread, dfp_capture_ns(c, event->time_ns));
    if (event->type == DFP_EVENT_BEGIN)
        begin(c, thread, event);
    else if (event->type == DFP_EVENT_END)
        end(c, thread, event->marker.scope);
    else if (event->type == DFP_EVENT_LEAVE)
        leave(c, thread, event->marker.scope);
    else
        take_marker_about(c, thread, event);
}

/* ---- Runs ---- */

void dfp_run_begin(struct dfp_collector *c, struct dfp_live_thread *thread, const char *name)
{
    uint32_t text = dfp_emit_name(c, name);

    c->run = new_scope(c, thread, NULL, 0);
    c->run->name = text;
    dfp_run_enter(c, thread, thread->clock_ns);
}

void dfp_run_enter(struct dfp_collector *c, struct dfp_live_thread *thread, uint64_t time_ns)
{
    dfp_thread_settle(c, thread, time_ns);
    visit(c, thread, c->run, 0);
}

void dfp_run_end(struct dfp_collector *c, int exit_status)
{
    c->run->result = dfp_emit_text(c, exit_status ? "error" : "ok");
    close_scope(c, c->run, c->now_ns, 0);
    c->run = NULL;
}

void dfp_scopes_deinit(struct dfp_collector *c)
{
    dfp_each (scope, &c->scopes) {
        dfp_array_free(&(*scope)->visitors);
        dfp_buffer_free(&(*scope)->held);
        free(*scope);
    }
    dfp_array_free(&c->scopes);
    dfp_array_free(&c->free_scopes);
    dfp_array_free(&c->indexed);
    dfp_map_free(&c->scopes_by_handle);
}
