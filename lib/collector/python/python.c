#include "collector/python/python.h"

#include "collector/samples/interpreted.h"
#include "sampler/proc.h"
#include "sampler/shared/consumers.h"
#include "sampler/signal_clock.h"
#include "sampler/thread_rings.h"

#include <errno.h>

#include <unistd.h>

#define NO_FRAMES "the CPU samples of %s have no Python frames: "

/* The kernel's samples of a thread are left out only while its handler's keep coming. The two clocks count
 * separately, so a few of one in a row mean nothing. */
enum { UNANSWERED_LIMIT = 2 * DFP_SKIP_LIMIT + 2, UNANSWERED_BEFORE_STOPPING = 32 };
enum { SAMPLES_BEFORE_WARNING = 50, PERIODS_TO_FIND_A_THREAD = 4, MOST_BIRTH_ALARMS = 32 };

struct dfp_python_process {
    struct dfp_interpreter interpreter;
    bool is_found;       /* the above is set */
    bool is_ready;       /* its threads get clocks */
    bool samples_itself; /* a sample with its frames has come */
    uint32_t bare_samples;
};

struct dfp_python_thread {
    int clock; /* or -1 */
    void *birth_alarm;
    uint64_t clock_from_ns, handler_until_ns;
    uint32_t unanswered;  /* samples by the kernel since the last by the handler */
    uint64_t ring_losses; /* when its handler was last doubted */
    uint64_t state;       /* its PyThreadState, as last found from outside */
};

void dfp_python_deinit(struct dfp_python *py)
{
    dfp_interpreters_deinit(&py->interpreters);
    dfp_remote_python_close(py->remote);
}

static struct dfp_python_process *state_of_process(struct dfp_live_process *process)
{
    return process->python ? process->python : (process->python = dfp_alloc(1, sizeof *process->python));
}

static struct dfp_python_thread *state_of_thread(struct dfp_live_thread *thread)
{
    if (!thread->python) {
        thread->python = dfp_alloc(1, sizeof *thread->python);
        thread->python->clock = -1;
    }
    return thread->python;
}

static const char *name_of(const struct dfp_python *py, const struct dfp_live_process *process)
{
    return dfp_interned(&py->emitter->texts, process->name).text;
}

/* ---- Clocks ---- */

void dfp_python_add_thread(struct dfp_python *py, struct dfp_live_thread *thread)
{
    if (!thread->process->python || !thread->process->python->is_ready || state_of_thread(thread)->clock >= 0)
        return;
    /* With the very same period, the kernel's samples could all fall in the delivery of the signal. */
    uint64_t period_ns = py->capture->period_ns + py->capture->period_ns / 500;
    int clock = dfp_signal_clock_open(thread->process->pid, thread->tid, period_ns, DFP_PYTHON_SIGNAL);
    if (clock < 0 && clock != -ESRCH)
        dfp_warn(py->emitter, "some threads of %s have no Python frames, as they got no perf event: %s",
                 name_of(py, thread->process), strerror(-clock));
    dfp_perf_clear_birth_alarm(thread->python->birth_alarm);
    *thread->python = (struct dfp_python_thread){.clock = DFP_MAX(clock, -1), .clock_from_ns = dfp_now_ns()};
    /* Alarms are locked memory, of which the user has little. */
    if (clock >= 0 && thread->place < MOST_BIRTH_ALARMS)
        thread->python->birth_alarm = dfp_perf_set_birth_alarm(py->capture->perf, thread->tid);
    py->lacks_an_alarm |= clock >= 0 && !thread->python->birth_alarm;
}

static void stop_clock(struct dfp_python_thread *state)
{
    if (state->clock >= 0)
        close(state->clock);
    state->clock = -1;
}

void dfp_python_remove_thread(struct dfp_live_thread *thread)
{
    if (thread->python) {
        stop_clock(thread->python);
        dfp_perf_clear_birth_alarm(thread->python->birth_alarm);
    }
    free(thread->python);
}

void dfp_python_ready(struct dfp_python *py, struct dfp_live_process *process)
{
    if (!py->capture->perf || !py->capture->settings.python_frames || state_of_process(process)->is_ready)
        return;
    process->python->is_ready = true;
    py->ready_processes++;
    dfp_each (thread, &process->threads)
        dfp_python_add_thread(py, *thread);
}

void dfp_python_remove_program(struct dfp_python *py, struct dfp_live_process *process)
{
    py->ready_processes -= process->python && process->python->is_ready;
    free(process->python);
    process->python = NULL;
}

/* Without an alarm, the kernel's news of a new thread wakes no one. */
uint64_t dfp_python_due_ns(const struct dfp_python *py)
{
    return py->ready_processes && py->lacks_an_alarm
               ? py->capture->now_ns + DFP_MAX(py->capture->period_ns, DFP_MS) * PERIODS_TO_FIND_A_THREAD
               : DFP_NEVER;
}

static bool blocks_signal(const struct dfp_live_thread *thread)
{
    char status[4096];

    dfp_proc_read(status, sizeof status, "/proc/%d/task/%d/status", thread->process->pid, thread->tid);
    const char *mask = strstr(status, "\nSigBlk:");
    return !mask || strtoull(mask + strlen("\nSigBlk:"), NULL, 16) >> (DFP_PYTHON_SIGNAL - 1) & 1;
}

/* A full ring, or a signal that is blocked, may pass. But if the program has taken the signal for itself, it
 * must get no more of them. */
static void doubt_handler(struct dfp_python *py, struct dfp_live_thread *thread)
{
    const struct dfp_consumer *ring = thread->consumers[DFP_RING_SAMPLES];

    if (ring && ring->losses[DFP_LOSS_DROPPED] != thread->python->ring_losses) {
        thread->python->ring_losses = ring->losses[DFP_LOSS_DROPPED];
        return;
    }
    if (!blocks_signal(thread))
        stop_clock(thread->python);
    dfp_warn(py->emitter,
             "some threads of %s block SIGURG or handle it themselves, so their CPU samples have no Python "
             "frames; --sampler timer does not use it",
             name_of(py, thread->process));
}

bool dfp_python_admits(struct dfp_python *py, struct dfp_live_thread *thread, const struct dfp_event *event)
{
    struct dfp_python_thread *state = thread->python;
    bool has_clock = state && state->clock >= 0 && event->time_ns >= state->clock_from_ns;

    if (!py->capture->perf)
        return true;
    if (!has_clock)
        return !event->consumer;
    if (event->consumer) {
        state->unanswered = 0;
        state->handler_until_ns = event->time_ns + DFP_MIN(event->sample.handler_ns, DFP_SECOND);
        return true;
    }
    if (event->time_ns <= state->handler_until_ns) /* that time is ours, and not the program's */
        return false;
    if (event->sample.in_kernel)
        return true;
    if (++state->unanswered <= UNANSWERED_LIMIT)
        return false;
    if (state->unanswered == UNANSWERED_LIMIT + 1)
        py->capture->figures.client_stats[DFP_STAT_LOST_SAMPLES] += UNANSWERED_LIMIT;
    if (state->unanswered == UNANSWERED_BEFORE_STOPPING)
        doubt_handler(py, thread);
    return true;
}

/* ---- Interpreters ---- */

static void warn_of_version(struct dfp_python *py, const struct dfp_live_process *process,
                            const struct dfp_interpreter *interpreter)
{
    unsigned major = (uint8_t)(interpreter->version >> 24), minor = (uint8_t)(interpreter->version >> 16);
    char *what = interpreter->is_free_threaded ? dfp_format("a free-threaded CPython %u.%u", major, minor)
                 : interpreter->version ? dfp_format("a release or preview of CPython %u.%u", major, minor)
                                        : dfp_format("a CPython older than 3.10");

    dfp_warn(py->emitter,
             "%s has native frames only: it runs %s, and Python frames need 3.10 to 3.14 with the GIL",
             name_of(py, process), what);
    free(what);
}

bool dfp_python_is_in_stack(struct dfp_python *py, struct dfp_live_process *process)
{
    struct dfp_interpreter interpreter;

    if (!py->capture->settings.python_frames ||
        !dfp_find_interpreter(&py->interpreters, process, &interpreter))
        return false;
    if (!state_of_process(process)->is_found && !interpreter.layout)
        warn_of_version(py, process, &interpreter);
    process->python->interpreter = interpreter;
    process->python->is_found = true;
    return interpreter.layout;
}

void dfp_python_check_sample(struct dfp_python *py, struct dfp_live_process *process,
                             const struct dfp_event *event)
{
    const struct dfp_python_process *state = process->python;

    if (event->sample.frames)
        state_of_process(process)->samples_itself = true;
    if (event->sample.frames ||
        (state &&
         (state->is_ready || state->samples_itself || state->bare_samples == SAMPLES_BEFORE_WARNING)) ||
        !dfp_python_is_in_stack(py, process) || ++process->python->bare_samples < SAMPLES_BEFORE_WARNING)
        return;
    if (py->capture->attached)
        dfp_warn(
            py->emitter,
            NO_FRAMES
            "those of a running thread can be read only from inside it; start it under 'dfprof record', or "
            "with "
            "'-X perf' (3.12 and later) for names without lines. Blocked threads have them, with --waits",
            name_of(py, process));
    else
        dfp_warn(py->emitter,
                 NO_FRAMES
                 "libdfprof was not loaded into it, or could not see its interpreter or use SIGURG; try "
                 "--interpreter-frames, and see man 7 dfprof-python",
                 name_of(py, process));
}

/* ---- Blocked threads ---- */

bool dfp_python_add_blocked_frames(struct dfp_python *py, struct dfp_live_thread *thread,
                                   const struct dfp_snapshot *snapshot, struct dfp_sample_job *row)
{
    const uint8_t *frames;

    if (!dfp_python_is_in_stack(py, thread->process))
        return false;
    py->remote = py->remote ? py->remote : dfp_remote_python_open();
    size_t bytes = dfp_read_blocked_frames(py->remote, &thread->process->python->interpreter, thread->tid,
                                           snapshot, &state_of_thread(thread)->state, &frames);
    return dfp_add_python_frames(py->stacks, frames, bytes, row);
}

/* The GIL is a part of _PyRuntime, and the only one that a thread sleeps on: other locks keep their futex on
 * the heap or on the waiter's stack. */
bool dfp_python_is_gil(const struct dfp_live_process *process, uint64_t futex)
{
    const struct dfp_python_process *state = process->python;

    return state && state->interpreter.layout &&
           futex - state->interpreter.runtime < state->interpreter.runtime_bytes;
}

void dfp_python_name_futex(struct dfp_python *py, struct dfp_live_process *process, uint64_t futex,
                           uint32_t kernel_depth, struct dfp_sample_job *row)
{
    if (dfp_python_is_gil(process, futex))
        dfp_insert_frame(py->stacks, kernel_depth,
                         dfp_python_location(py->stacks->binaries, "[waiting for the GIL]", "", 0, 0), row);
}
