#include "client/own_samples.h"

#include "client/python.h"
#include "client/rings.h"
#include "client/stack_copy.h"
#include "wire/waiting.h"

#include <errno.h>
#include <signal.h>

enum { HEAD_WORDS = 2 + DFP_SAMPLE_REGISTERS, HANDLER_PATIENCE_MS = 2000, REST_FACTOR = 4 };

/* With Python frames, the two share the room of the largest record. */
enum { STACK_LIMIT_BYTES = 65536, STACK_BESIDE_FRAMES_BYTES = 48 * 1024 };

static _Atomic uint64_t generation; /* odd while sampling */
static _Atomic uint32_t handlers_running;
static uint32_t stack_bytes;
static bool with_python;

static DFP_THREAD_LOCAL struct {
    uint64_t generation;
    struct dfp_producer producer;
    uint64_t cost_ns, rested_ns; /* of the last sample; when the next may be taken */
    uint64_t skipped_periods;
    uint32_t skips;
} own;

static bool have_ring(void)
{
    if (own.generation != generation &&
        dfp_open_ring(&own.producer, (struct dfp_introduction){.kind = DFP_RING_SAMPLES}))
        own.generation = generation;
    return own.generation == generation;
}

/* The bytes are in place already, after the word for their length. */
static uint64_t *end_text(uint64_t *words, size_t len)
{
    *words = len;
    return words + dfp_text_words(len);
}

static void write_sample(const ucontext_t *context, uint64_t periods, uint64_t start_ns)
{
    if (!have_ring()) {
        dfp_member.mailbox->lost_samples += periods;
        return;
    }
    uint32_t room = dfp_producer_room(&own.producer);
    if (room < DFP_RING_WORDS * 3 / 4)
        dfp_ring_doorbell(dfp_member.mailbox);
    if (room < (with_python ? DFP_SPILL_WORDS : HEAD_WORDS + dfp_text_words(stack_bytes))) {
        dfp_producer_count(&own.producer, DFP_LOSS_DROPPED, periods);
        return;
    }

    uint64_t *start = dfp_producer_next(&own.producer), *words = start + HEAD_WORDS;
    start[0] = dfp_record_header(with_python ? DFP_RECORD_PYTHON : DFP_RECORD_SAMPLE, 0, dfp_ticks());
    start[1] = periods;
    dfp_copy_registers(start + 2, context);
    words = end_text(words, dfp_copy_stack(words + 1, dfp_stack_pointer(context), stack_bytes));
    if (with_python) {
        size_t room_bytes = (size_t)(start + DFP_SPILL_WORDS - words - 2) * sizeof *words;
        words = end_text(words, dfp_copy_python_frames((uint8_t *)(words + 1), room_bytes));
        *words++ = dfp_now_ns() - start_ns;
    }
    dfp_producer_publish(&own.producer, (uint32_t)(words - start));
}

/* A very deep stack can take longer to copy than a period lasts, and the thread would then do nothing else.
 * So it rests for some multiple of what a sample cost, and the next one stands for those that it skipped. One
 * dear sample may only have been preempted, so the cheaper of the last two counts. */
static void write_unless_resting(const ucontext_t *context, uint64_t periods)
{
    uint64_t start_ns = dfp_now_ns();

    own.skipped_periods += periods;
    if (start_ns < own.rested_ns && own.skips++ < DFP_SKIP_LIMIT)
        return;
    write_sample(context, own.skipped_periods, start_ns);

    uint64_t end_ns = dfp_now_ns(), cost_ns = end_ns - start_ns;
    own.rested_ns = end_ns + REST_FACTOR * (cost_ns < own.cost_ns ? cost_ns : own.cost_ns);
    own.cost_ns = cost_ns;
    own.skipped_periods = own.skips = 0;
}

void dfp_take_own_sample(const ucontext_t *context, uint64_t periods)
{
    handlers_running++; /* before the look at the generation, as dfp_own_samples_stop expects */
    if (generation % 2 && dfp_fork_guard.mask)
        write_unless_resting(context, periods);
    handlers_running--;
}

/* ---- With perf events ---- */

static void on_python_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    (void)signal;
    if (info->si_code == POLL_IN)
        dfp_take_own_sample(context, 1);
    errno = saved_errno;
}

/* A program that has its own use for the signal keeps it. Ours stays for good: one may still be on its way.
 */
static bool install_python_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_python_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, old;

    /* Valgrind does not grow a stack for a handler that asks for the alternate one. */
    action.sa_flags |= dfp_valgrind(DFP_VALGRIND_IS_RUNNING, 0) ? 0 : SA_ONSTACK;
    sigfillset(&action.sa_mask);
    return sigaction(DFP_PYTHON_SIGNAL, NULL, &old) == 0 &&
           (old.sa_sigaction == on_python_signal ||
            (old.sa_handler == SIG_DFL && sigaction(DFP_PYTHON_SIGNAL, &action, NULL) == 0));
}

/* No signal comes until the collector has read this, so no handler is writing to the ring. */
static void ask_for_signals(void)
{
    if (!install_python_handler() || !have_ring())
        return;
    *dfp_producer_next(&own.producer) = dfp_record_header(DFP_RECORD_PYTHON, DFP_PYTHON_READY, dfp_ticks());
    dfp_producer_publish(&own.producer, 1);
    dfp_ring_doorbell(dfp_member.mailbox);
}

/* ---- Starting and stopping ---- */

static bool wants_python(void)
{
    return dfp_member.control->python_frames && dfp_has_python();
}

bool dfp_own_samples_wanted(void)
{
    return dfp_member.control->timer_period_ns || wants_python();
}

void dfp_own_samples_start(void)
{
    if (!dfp_own_samples_wanted())
        return;
    with_python = wants_python();
    stack_bytes = with_python ? STACK_BESIDE_FRAMES_BYTES : STACK_LIMIT_BYTES;
    stack_bytes =
        dfp_member.control->stack_bytes < stack_bytes ? dfp_member.control->stack_bytes : stack_bytes;
    generation++;
    if (!dfp_member.control->timer_period_ns)
        ask_for_signals();
}

bool dfp_own_samples_stop(void)
{
    struct dfp_deadline deadline = dfp_deadline(HANDLER_PATIENCE_MS, NULL);

    generation += generation % 2;
    while (handlers_running && !dfp_deadline_passed(&deadline))
        dfp_pause(DFP_MS);
    return !handlers_running;
}

void dfp_own_samples_forked(void)
{
    generation += generation % 2;
    handlers_running = 0;
}
