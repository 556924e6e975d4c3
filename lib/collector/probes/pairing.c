#include "collector/probes/pairing.h"

#include "collector/probes/tags.h"
#include "collector/probes/thread.h"
#include "probes/exits.h"

/* A stack pointer further off than this is on another stack, such as a signal handler's. */
enum { SAME_STACK_BYTES = 1 << 20, RETURN_ADDRESS_BYTES = 8, OPEN_CALL_LIMIT = 256 };

struct hit {
    struct dfp_live_thread *thread;
    const struct dfp_probe_site *site;
    const struct dfp_event *event;
    uint64_t time_ns, stack_pointer, address;
};

static const char *name_of(const struct dfp_pairing *p, uint32_t spec)
{
    return p->arming->sites.specs->items[spec].name;
}

static void warn_of_untimed(struct dfp_pairing *p, uint32_t spec)
{
    dfp_warn(p->emitter,
             "some calls of '%s' were not timed, and are counted as dropped or unclosed: they returned to "
             "places that "
             "had no trigger yet, or for which none was left; %s",
             name_of(p, spec),
             p->arming->triggers.mechanism == DFP_BY_UPROBES ? "later calls from the same places are timed"
                                                             : "probe less at a time, or run dfprof as root");
}

static void close_call(struct dfp_pairing *p, struct dfp_live_thread *thread, uint32_t place,
                       uint64_t time_ns, uint32_t flags)
{
    struct dfp_open_call *calls = thread->probed->calls.items;

    if (flags && calls[place].watched_by_ns == DFP_NEVER)
        warn_of_untimed(p, calls[place].spec);
    if (calls[place].scope)
        dfp_end_outside_scope(p->markers, thread, calls[place].scope, time_ns, flags);
    memmove(calls + place, calls + place + 1, (--thread->probed->calls.len - place) * sizeof *calls);
}

void dfp_pairing_abandon(struct dfp_pairing *p, dfp_spec_set specs, uint64_t time_ns, uint32_t flags)
{
    dfp_each (thread, &p->tasks->threads)
        for (uint32_t i = (*thread)->probed ? (*thread)->probed->calls.len : 0; i--;)
            if (specs >> (*thread)->probed->calls.items[i].spec & 1)
                close_call(p, *thread, i, time_ns, DFP_SCOPE_UNCLOSED | flags);
}

/* ---- Ends ---- */

/* The word at that address, if the snapshot has copied it. */
static bool read_stack(const struct dfp_snapshot *snapshot, uint64_t address, uint64_t *word)
{
    uint64_t at = address - snapshot->registers[DFP_RSP];
    bool copied = at < snapshot->stack_bytes && snapshot->stack_bytes - at >= sizeof *word;

    if (copied)
        memcpy(word, snapshot->stack + at, sizeof *word);
    return copied;
}

static bool has_been_left(const struct dfp_open_call *call, const struct dfp_snapshot *now)
{
    uint64_t above = now->registers[DFP_RSP] - call->stack_pointer, word;

    /* A sample can fall on the return site just before its trigger fires. */
    if (above == RETURN_ADDRESS_BYTES && now->registers[DFP_RIP] == call->return_address)
        return false;
    return (above && above < SAME_STACK_BYTES) ||
           (read_stack(now, call->stack_pointer, &word) && word != call->return_address);
}

static bool returns_now(const struct dfp_open_call *call, const struct hit *hit)
{
    if (hit->stack_pointer == call->stack_pointer)
        return hit->site->returns >> call->spec & 1 && !(hit->site->begins >> call->spec & 1);
    return hit->stack_pointer == call->stack_pointer + RETURN_ADDRESS_BYTES &&
           hit->address == call->return_address;
}

/* A call through a pointer may have returned unseen, and this may be the return of another function. */
static uint32_t flags_of_return(const struct dfp_open_call *call, const struct hit *hit)
{
    const struct dfp_armed_site *armed = dfp_armed_at(hit->thread->process->probed, call->return_address);

    return hit->address == call->return_address && armed && armed->since_ns > call->watched_by_ns
               ? DFP_SCOPE_UNCLOSED
               : 0;
}

static void end_functions(struct dfp_pairing *p, const struct hit *hit)
{
    for (uint32_t i = hit->thread->probed->calls.len; i--;) {
        const struct dfp_open_call *call = &hit->thread->probed->calls.items[i];
        if (call->return_address && has_been_left(call, hit->event->sample.user))
            close_call(p, hit->thread, i, hit->time_ns, DFP_SCOPE_UNCLOSED);
        else if (call->return_address && returns_now(call, hit))
            close_call(p, hit->thread, i, hit->time_ns, flags_of_return(call, hit));
    }
}

/* At the courier, the stack pointer is some text's. */
void dfp_pair_sample(struct dfp_pairing *p, struct dfp_live_thread *thread, const struct dfp_event *sample)
{
    for (uint32_t i = thread->probed->calls.len; sample->sample.user && i--;) {
        const struct dfp_open_call *call = &thread->probed->calls.items[i];
        struct dfp_location at =
            dfp_space_locate(thread->process->space, sample->sample.user->registers[DFP_RIP]);
        const struct dfp_probe_site *site = dfp_site_at(&p->arming->sites, at);
        if (call->return_address && has_been_left(call, sample->sample.user) && !(site && site->is_courier))
            close_call(p, thread, i, dfp_capture_ns(p->capture, sample->time_ns), DFP_SCOPE_UNCLOSED);
    }
}

static struct dfp_open_call *innermost(const struct dfp_probed_thread *thread, uint32_t spec)
{
    for (uint32_t i = thread->calls.len; i--;)
        if (thread->calls.items[i].spec == spec)
            return &thread->calls.items[i];
    return NULL;
}

static void end_at_point(struct dfp_pairing *p, const struct hit *hit, uint32_t spec)
{
    struct dfp_probed_thread *thread = hit->thread->probed;
    const struct dfp_open_call *call = innermost(thread, spec);
    bool was_overtaken = thread->overtaken >> spec & 1 && !(hit->site->begins >> spec & 1);

    if (call)
        close_call(p, hit->thread, (uint32_t)(call - thread->calls.items), hit->time_ns, 0);
    else if (was_overtaken)
        dfp_warn(
            p->emitter,
            "'%s' began again on a thread before it had ended, and then ended twice, so some of its "
            "durations run "
            "from one call's beginning to another's end; choose points between which a thread does one thing",
            name_of(p, spec));
}

/* ---- Beginnings ---- */

static bool always_calls(const struct dfp_probe_site *return_site, const struct dfp_probe_site *entry)
{
    uint64_t callee = dfp_callee_before(&return_site->file->code, return_site->address);

    return callee == DFP_LINKED_CALLEE || (callee == entry->address && return_site->file == entry->file);
}

/* Whether the call's end can be seen. If its return site has no trigger, it gets one where one is free. That
 * is in time for a long call, provided that nothing else can return there. */
static bool end_will_show(struct dfp_pairing *p, const struct hit *hit, struct dfp_open_call *call)
{
    struct dfp_live_process *process = hit->thread->process;

    if (!call->return_address || process->probed->by_returns >> call->spec & 1)
        return true;
    const struct dfp_armed_site *armed = dfp_armed_at(process->probed, call->return_address);
    struct dfp_probe_site *site = dfp_add_return_site(
        &p->arming->sites, dfp_space_locate(process->space, call->return_address), call->spec);
    bool is_new = site && ++site->calls < DFP_FEW_CALLS;
    if (site)
        site->last_call_ns = hit->time_ns;
    if (armed && armed->since_ns <= hit->time_ns)
        return true;
    /* Choosing again at each doubling lets a busier site take a quieter one's trigger, and costs little. */
    if (site && !armed && (is_new || __builtin_popcountll(site->calls) == 1))
        dfp_arming_mark_stale(p->arming, NULL);
    if (is_new && always_calls(site, hit->site)) {
        call->watched_by_ns = DFP_NEVER;
        return true;
    }
    warn_of_untimed(p, call->spec);
    return false;
}

static void add_tags(struct dfp_pairing *p, const struct hit *hit, const struct dfp_open_call *call)
{
    dfp_tag_text value;

    dfp_each (tag, &hit->site->tags) {
        if (tag->spec != call->spec)
            continue;
        bool comes_later = tag->tag->is_text && hit->thread->process->probed->takes_traps &&
                           dfp_trap_request(&tag->argument);
        if (dfp_tag_value(tag, hit->event, value))
            dfp_tag_outside_scope(p->markers, hit->thread, call->scope, tag->tag->key, value);
        else if (!comes_later && !tag->raw_offset)
            dfp_warn(
                p->emitter,
                "some calls of '%s' have no tag '%s', since the argument could not be read at that moment",
                name_of(p, call->spec), tag->tag->key);
    }
}

/* A beginning that is no deeper in the stack than the last shows that the last will never end. */
static void close_overtaken(struct dfp_pairing *p, const struct hit *hit, uint32_t spec)
{
    struct dfp_probed_thread *thread = hit->thread->probed;

    for (const struct dfp_open_call *call;
         (call = innermost(thread, spec)) && call->stack_pointer <= hit->stack_pointer;) {
        thread->overtaken |= 1u << spec;
        close_call(p, hit->thread, (uint32_t)(call - thread->calls.items), hit->time_ns, DFP_SCOPE_UNCLOSED);
    }
}

static void begin(struct dfp_pairing *p, const struct hit *hit, uint32_t spec)
{
    struct dfp_probed_thread *thread = hit->thread->probed;
    struct dfp_open_call call = {
        .stack_pointer = hit->stack_pointer, .watched_by_ns = hit->time_ns, .site = hit->site, .spec = spec};
    bool is_function = p->arming->sites.functions >> spec & 1;
    const struct dfp_open_call *outer = innermost(thread, spec);

    p->was_hit |= 1u << spec;
    if (is_function && outer && outer->stack_pointer == call.stack_pointer &&
        (outer->site != hit->site || hit->site->is_loop_head))
        return; /* the call has jumped to an entry of its own function */
    close_overtaken(p, hit, spec);
    outer = innermost(thread, spec);
    if (outer && (is_function || thread->calls.len >= OPEN_CALL_LIMIT))
        return; /* recursion counts once */
    bool can_time =
        hit->time_ns > p->doubt_until_ns &&
        (!is_function || (read_stack(hit->event->sample.user, call.stack_pointer, &call.return_address) &&
                          call.return_address));
    if (!outer && (!can_time || !end_will_show(p, hit, &call))) {
        p->capture->figures.stats[DFP_STAT_DROPPED_SCOPES]++;
        return;
    }
    if (!outer) {
        uint32_t site =
            dfp_locate(p->stacks, hit->thread->process, is_function ? call.return_address - 1 : hit->address);
        call.scope =
            dfp_begin_outside_scope(p->markers, hit->thread, (struct dfp_slot_name){p->names[spec], site},
                                    p->arming->sites.specs->items[spec].is_phase, hit->time_ns);
        add_tags(p, hit, &call);
    }
    if (hit->site->returns >> spec & 1) /* the function is nothing but a return */
        dfp_end_outside_scope(p->markers, hit->thread, call.scope, hit->time_ns, 0);
    else
        dfp_push(&thread->calls, call);
}

/* ---- Hits ---- */

static void take_text(struct dfp_pairing *p, const struct hit *hit)
{
    const struct dfp_snapshot *user = hit->event->sample.user;
    uint64_t request = user->registers[dfp_function_argument(0).base];
    uint64_t stack_pointer = user->registers[dfp_function_argument(1).base];
    dfp_tag_text value;

    if (!dfp_courier_text(user, value))
        return;
    dfp_each (call, &hit->thread->probed->calls) {
        if (!call->scope || call->stack_pointer != stack_pointer ||
            call->site != hit->thread->probed->last_begin)
            continue;
        dfp_each (tag, &call->site->tags)
            if (tag->spec == call->spec && tag->tag->is_text && dfp_trap_request(&tag->argument) == request)
                dfp_tag_outside_scope(p->markers, hit->thread, call->scope, tag->tag->key, value);
    }
}

/* A thread that is made while a trigger is being set can both inherit it and get its own. */
static bool is_double(struct dfp_probed_thread *thread, const struct hit *hit)
{
    if (thread->last_hit.site == hit->site && thread->last_hit.stack_pointer == hit->stack_pointer &&
        thread->last_hit.cpu == hit->event->sample.cpu &&
        thread->last_hit.event_id != hit->event->sample.event_id)
        return true;
    thread->last_hit.site = hit->site;
    thread->last_hit.stack_pointer = hit->stack_pointer;
    thread->last_hit.cpu = hit->event->sample.cpu;
    thread->last_hit.event_id = hit->event->sample.event_id;
    return false;
}

bool dfp_pair_hit(struct dfp_pairing *p, struct dfp_live_thread *thread, const struct dfp_probe_site *site,
                  const struct dfp_event *event)
{
    const uint64_t *registers = event->sample.user->registers;
    struct hit hit = {thread,
                      site,
                      event,
                      dfp_capture_ns(p->capture, event->time_ns),
                      registers[DFP_RSP],
                      registers[DFP_RIP]};
    dfp_spec_set specs = thread->process->probed->specs & p->arming->wanted;

    if (is_double(thread->probed, &hit))
        return false;
    if (site->is_courier) {
        take_text(p, &hit);
        return true;
    }
    end_functions(p, &hit);
    dfp_each_spec(spec, site->ends) end_at_point(p, &hit, spec);
    thread->probed->last_begin = site;
    dfp_each_spec(spec, site->begins & specs) begin(p, &hit, spec);
    return true;
}
