/* The state of Go's scheduler, event by event: goroutines (G) run on processors (P), which threads (machines,
 * M) hold. It fills the tables of transitions. */
#include "formats/read/go_trace.h"

/* From 1, these are the numbers on the wire. */
enum goroutine_state { G_NOT_EXIST, G_RUNNABLE, G_RUNNING, G_SYSCALL, G_WAITING, G_UNDETERMINED, G_STATES };
enum processor_state { P_NOT_EXIST, P_RUNNING, P_IDLE, P_SYSCALL, P_ABANDONED, P_UNDETERMINED, P_STATES };
enum kind { GOROUTINE, PROCESSOR, MACHINE };

/* A goroutine, processor or machine. */
struct actor {
    int64_t id;
    uint32_t state;
    uint64_t generation, sequence;       /* of the latest event that another thread can depend on */
    uint64_t changed_ns;                 /* 0 before its first transition */
    struct actor *goroutine, *processor; /* what a machine holds */
    struct actor *holder;                /* the machine that last held a processor */
};

struct dfp_go_scheduler {
    struct dfp_reader *in;
    struct dfp_go_marks marks;
    DFP_ARRAY(struct actor *) actors;
    struct dfp_map ids; /* (kind, id) to index + 1 */
    uint32_t goroutine_words[G_STATES], processor_words[P_STATES];
    uint64_t generation, gc_sequence, last_ns;
    bool gc_seen;
    /* The event in hand: */
    const struct dfp_go_event *event;
    struct actor *machine;
    struct dfp_go_origin origin; /* as things stood before it */
    bool stamped;
};

typedef struct dfp_go_scheduler scheduler;

struct dfp_go_scheduler *dfp_go_scheduler_open(struct dfp_reader *in)
{
    static const char *const goroutine_words[G_STATES] = {"notexist", "runnable", "running",
                                                          "syscall",  "waiting",  "undetermined"};
    static const char *const processor_words[P_STATES] = {"notexist", "running", "idle",
                                                          "running",  "idle",    "undetermined"};
    scheduler *s = dfp_alloc(1, sizeof *s);

    s->in = s->marks.in = in;
    for (int state = 0; state < G_STATES; state++)
        s->goroutine_words[state] = dfp_profile_text(in->profile, goroutine_words[state]);
    for (int state = 0; state < P_STATES; state++)
        s->processor_words[state] = dfp_profile_text(in->profile, processor_words[state]);
    return s;
}

void dfp_go_scheduler_close(struct dfp_go_scheduler *s)
{
    dfp_go_marks_deinit(&s->marks);
    dfp_each (actor, &s->actors)
        free(*actor);
    dfp_array_free(&s->actors);
    dfp_map_free(&s->ids);
    free(s);
}

static struct actor *find(scheduler *s, enum kind kind, uint64_t id)
{
    uint32_t *slot = dfp_map_slot(&s->ids, kind, id);

    if (!*slot) {
        *slot = dfp_push(&s->actors, dfp_alloc(1, sizeof(struct actor))) + 1;
        s->actors.items[*slot - 1]->id = (int64_t)id;
    }
    return s->actors.items[*slot - 1];
}

/* Each event, shown or not, comes at least a nanosecond after the one before, as in Go's own reader. */
static uint64_t stamp_at(scheduler *s, uint64_t time_ns)
{
    s->last_ns = DFP_MAX(time_ns, s->last_ns + 1);
    s->stamped = true;
    uint64_t now = dfp_reader_time(s->in, s->last_ns);
    dfp_reader_cover(s->in, 0, now);
    return now;
}

static uint64_t stamp(scheduler *s)
{
    return stamp_at(s, s->event->time_ns);
}

void dfp_go_begin_generation(struct dfp_go_scheduler *s, uint64_t time_ns)
{
    s->last_ns = DFP_MAX(time_ns, s->last_ns + 1);
    s->generation++;
}

static bool require(scheduler *s, bool condition)
{
    if (!condition)
        dfp_reader_damaged(
            s->in, "it is damaged: an event of type %u on thread %" PRId64 " contradicts those before it",
            s->event->type, s->machine->id);
    return condition;
}

static bool is_in(const struct actor *actor, uint32_t state)
{
    return actor && actor->state == state;
}

static void set_sequence(scheduler *s, struct actor *actor, uint64_t sequence)
{
    actor->generation = s->generation;
    actor->sequence = sequence;
}

/* Whether this is the actor's next event, which it then counts. */
static bool take_turn(scheduler *s, struct actor *actor, uint64_t sequence)
{
    bool is_next = actor->generation == s->generation && actor->sequence + 1 == sequence;

    actor->sequence += is_next;
    return is_next;
}

static int64_t id_of(const struct actor *actor)
{
    return actor ? actor->id : -1;
}

static struct dfp_go_origin origin_on(const struct actor *machine)
{
    return (struct dfp_go_origin){id_of(machine->goroutine), id_of(machine->processor), machine->id, 0};
}

/* ---- Transitions ---- */

static struct dfp_go_transition transition_of(scheduler *s, struct actor *actor, const uint32_t *words,
                                              uint32_t to)
{
    struct dfp_go_transition row = {.end_ns = stamp(s),
                                    .id = actor->id,
                                    .origin = s->origin,
                                    .from = words[actor->state],
                                    .to = words[to]};

    row.duration_ns = actor->changed_ns ? row.end_ns - actor->changed_ns : 0;
    actor->changed_ns = row.end_ns;
    actor->state = to;
    return row;
}

static void move_processor(scheduler *s, struct actor *processor, enum processor_state to)
{
    dfp_push(&s->in->profile->processor_transitions, transition_of(s, processor, s->processor_words, to));
}

static struct dfp_go_transition *move_goroutine(scheduler *s, struct actor *goroutine,
                                                enum goroutine_state to)
{
    bool held_thread = goroutine->state == G_RUNNING || goroutine->state == G_SYSCALL;

    dfp_push(&s->in->profile->goroutine_transitions, transition_of(s, goroutine, s->goroutine_words, to));
    dfp_go_marks_charge(&s->marks, goroutine->id, held_thread, goroutine->changed_ns);
    return dfp_last(&s->in->profile->goroutine_transitions);
}

/* By sqlprof's rules: the cause's stack is left out when it is the same, and stands in when it has no
 * goroutine. */
static void set_stacks(struct dfp_go_transition *row, uint64_t own, uint64_t cause)
{
    row->stack = (uint32_t)(!own && row->origin.goroutine < 0 ? cause : own);
    row->origin.stack = cause == row->stack ? 0 : (uint32_t)cause;
}

/* ---- Processors ---- */

static void hold(struct actor *machine, struct actor *processor)
{
    machine->processor = processor;
    processor->holder = machine;
}

static void restate_processor(scheduler *s, struct actor *processor, uint64_t state)
{
    /* A thread in a system call cannot report; another says "abandoned" for it, and then steals the
     * processor. */
    bool reported_for_holder = state == P_ABANDONED && processor->state == P_SYSCALL && processor->holder;

    if (!require(s, state >= P_RUNNING && state <= P_ABANDONED &&
                        (!processor->state || processor->state == state || reported_for_holder)))
        return;
    if (!processor->state && s->generation == 1)
        processor->state = P_UNDETERMINED;
    if (reported_for_holder)
        s->origin = origin_on(processor->holder);
    else if (state == P_RUNNING || state == P_SYSCALL)
        hold(s->machine, processor);
    set_sequence(s, processor, 0);
    move_processor(s, processor, reported_for_holder ? P_SYSCALL : (enum processor_state)state);
}

static bool start_processor(scheduler *s, struct actor *processor, uint64_t sequence)
{
    if (processor->state != P_IDLE || s->machine->processor || !take_turn(s, processor, sequence))
        return false;
    hold(s->machine, processor);
    move_processor(s, processor, P_RUNNING);
    return true;
}

static void stop_processor(scheduler *s, struct actor *processor)
{
    if (require(s, is_in(processor, P_RUNNING) || is_in(processor, P_SYSCALL)))
        move_processor(s, processor, P_IDLE);
    s->machine->processor = NULL;
}

static bool steal_processor(scheduler *s, struct actor *processor, uint64_t sequence, uint64_t victim)
{
    if ((processor->state != P_SYSCALL && processor->state != P_ABANDONED) ||
        !take_turn(s, processor, sequence))
        return false;
    if (processor->state == P_SYSCALL && require(s, find(s, MACHINE, victim)->processor == processor))
        find(s, MACHINE, victim)->processor = NULL;
    move_processor(s, processor, P_IDLE);
    return true;
}

/* ---- Goroutines ---- */

static void restate_goroutine(scheduler *s, struct actor *goroutine, uint64_t machine, uint64_t state,
                              uint64_t stack)
{
    if (!require(s, state >= G_RUNNABLE && state <= G_WAITING &&
                        (goroutine->state ? goroutine->state == state : s->generation == 1)))
        return;
    if (!goroutine->state)
        goroutine->state = G_UNDETERMINED;
    if (state == G_RUNNING) {
        s->machine->goroutine = goroutine;
    } else if (state == G_SYSCALL) { /* another thread may be reporting for the one in the call */
        struct actor *caller = find(s, MACHINE, machine);
        s->origin.machine = caller->id;
        if (caller->goroutine)
            s->origin.goroutine = caller->goroutine->id;
        caller->goroutine = goroutine;
    }
    set_sequence(s, goroutine, 0);
    set_stacks(move_goroutine(s, goroutine, (enum goroutine_state)state), stack, stack);
}

static void create_goroutine(scheduler *s, struct actor *goroutine, enum goroutine_state state)
{
    require(s, !goroutine->state);
    set_sequence(s, goroutine, 0);
    set_stacks(move_goroutine(s, goroutine, state), s->event->args[1], s->event->args[2]);
    if (state == G_SYSCALL) /* a C thread has called into Go */
        s->machine->goroutine = goroutine;
}

/* Moves the thread's own goroutine. */
static void move_current(scheduler *s, enum goroutine_state from, enum goroutine_state to, uint64_t reason,
                         uint64_t stack)
{
    if (!require(s, is_in(s->machine->goroutine, from)))
        return;
    struct dfp_go_transition *row = move_goroutine(s, s->machine->goroutine, to);
    row->reason = (uint32_t)reason;
    set_stacks(row, stack, stack);
    if (to != G_RUNNING && to != G_SYSCALL)
        s->machine->goroutine = NULL;
}

static bool start_goroutine(scheduler *s, struct actor *goroutine, uint64_t sequence)
{
    if (goroutine->state != G_RUNNABLE || !take_turn(s, goroutine, sequence))
        return false;
    require(s, !s->machine->goroutine);
    s->machine->goroutine = goroutine;
    move_goroutine(s, goroutine, G_RUNNING);
    return true;
}

static bool unblock_goroutine(scheduler *s, struct actor *goroutine, uint64_t sequence, uint64_t stack)
{
    if (goroutine->state != G_WAITING || !take_turn(s, goroutine, sequence))
        return false;
    set_stacks(move_goroutine(s, goroutine, G_RUNNABLE), 0, stack);
    return true;
}

/* A coroutine's switch stands for three events: an unblock, a stop and a start. */
static bool switch_goroutine(scheduler *s, struct actor *next, uint64_t sequence,
                             enum goroutine_state left_in)
{
    if (!unblock_goroutine(s, next, sequence, 0))
        return false;
    move_current(s, G_RUNNING, left_in, 0, 0);
    s->origin.goroutine = -1;
    s->machine->goroutine = next;
    move_goroutine(s, next, G_RUNNING);
    return true;
}

static void begin_syscall(scheduler *s, struct actor *processor, uint64_t sequence, uint64_t stack)
{
    if (require(s, processor && take_turn(s, processor, sequence)))
        processor->state = P_SYSCALL;
    move_current(s, G_RUNNING, G_SYSCALL, 0, stack);
}

static void end_syscall(scheduler *s, struct actor *processor)
{
    if (require(s, is_in(processor, P_SYSCALL)))
        processor->state = P_RUNNING;
    move_current(s, G_SYSCALL, G_RUNNING, 0, 0);
}

/* A C thread leaves Go, and abandons any processor that it had. */
static void leave_go(scheduler *s, struct actor *processor)
{
    if (processor && require(s, processor->state == P_SYSCALL))
        move_processor(s, processor, P_ABANDONED);
    s->machine->processor = NULL;
    move_current(s, G_SYSCALL, G_NOT_EXIST, 0, 0);
}

/* ---- Events ---- */

static bool order_collection(scheduler *s, uint64_t sequence)
{
    bool may_be_first = !s->gc_seen && s->event->type != DFP_GO_GC_END;

    if (!may_be_first && sequence != s->gc_sequence + 1)
        return false;
    s->gc_seen = true;
    s->gc_sequence = sequence;
    return true;
}

static bool dispatch(scheduler *s, uint8_t type, const uint64_t *args)
{
    struct actor *processor = s->machine->processor;

    switch (type) {
    case DFP_GO_PROC_START:
        return start_processor(s, find(s, PROCESSOR, args[0]), args[1]);
    case DFP_GO_PROC_STEAL:
        return steal_processor(s, find(s, PROCESSOR, args[0]), args[1], args[2]);
    case DFP_GO_START:
        return start_goroutine(s, find(s, GOROUTINE, args[0]), args[1]);
    case DFP_GO_UNBLOCK:
        return unblock_goroutine(s, find(s, GOROUTINE, args[0]), args[1], args[2]);
    case DFP_GO_SWITCH:
    case DFP_GO_SWITCH_DESTROY:
        return switch_goroutine(s, find(s, GOROUTINE, args[0]), args[1],
                                type == DFP_GO_SWITCH ? G_WAITING : G_NOT_EXIST);
    case DFP_GO_GC_ACTIVE:
    case DFP_GO_GC_BEGIN:
    case DFP_GO_GC_END:
        return order_collection(s, args[0]);
    case DFP_GO_SYSCALL_END_BLOCKED:
        if (is_in(processor, P_SYSCALL))
            return false; /* the steal comes first */
        move_current(s, G_SYSCALL, G_RUNNABLE, 0, 0);
        break;
    case DFP_GO_PROC_STATUS:
        restate_processor(s, find(s, PROCESSOR, args[0]), args[1]);
        break;
    case DFP_GO_PROC_STOP:
        stop_processor(s, processor);
        break;
    case DFP_GO_STATUS:
    case DFP_GO_STATUS_STACK:
        restate_goroutine(s, find(s, GOROUTINE, args[0]), args[1], args[2], args[3]);
        break;
    case DFP_GO_CREATE:
    case DFP_GO_CREATE_BLOCKED:
    case DFP_GO_CREATE_SYSCALL:
        create_goroutine(s, find(s, GOROUTINE, args[0]),
                         type == DFP_GO_CREATE           ? G_RUNNABLE
                         : type == DFP_GO_CREATE_BLOCKED ? G_WAITING
                                                         : G_SYSCALL);
        break;
    case DFP_GO_STOP:
    case DFP_GO_BLOCK:
    case DFP_GO_DESTROY:
        move_current(s, G_RUNNING,
                     type == DFP_GO_STOP    ? G_RUNNABLE
                     : type == DFP_GO_BLOCK ? G_WAITING
                                            : G_NOT_EXIST,
                     args[0], args[1]);
        break;
    case DFP_GO_SYSCALL_BEGIN:
        begin_syscall(s, processor, args[0], args[1]);
        break;
    case DFP_GO_SYSCALL_END:
        end_syscall(s, processor);
        break;
    case DFP_GO_DESTROY_SYSCALL:
        leave_go(s, processor);
        break;
    case DFP_GO_REGION_BEGIN:
    case DFP_GO_REGION_END:
        require(s, s->machine->goroutine);
        break;
    default:
        break;
    }
    return true;
}

bool dfp_go_apply(struct dfp_go_scheduler *s, int64_t machine, const struct dfp_go_event *event)
{
    s->event = event;
    s->machine = find(s, MACHINE, (uint64_t)machine);
    s->origin = origin_on(s->machine);
    s->stamped = false;
    if (!dispatch(s, event->type, event->args))
        return false;
    if (!s->stamped) /* it changed no state */
        dfp_go_marks_add_event(&s->marks, (struct dfp_go_moment){stamp(s), s->origin}, event);
    return true;
}

void dfp_go_add_sample(struct dfp_go_scheduler *s, uint64_t time_ns, struct dfp_go_origin origin)
{
    dfp_go_marks_add_sample(&s->marks, (struct dfp_go_moment){stamp_at(s, time_ns), origin});
}
