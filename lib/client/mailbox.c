#include "client/mailbox.h"

#include "wire/waiting.h"

#include <errno.h>

static uint32_t post(const struct dfp_question *question)
{
    struct dfp_mailbox *mailbox = dfp_member.mailbox;
    uint32_t ticket = ++mailbox->last_ticket;
    struct dfp_posted_question *slot = &mailbox->questions[ticket % DFP_QUESTION_SLOTS];

    slot->question = *question;
    atomic_store_explicit(&slot->ticket, ticket, memory_order_release);
    mailbox->calls++;
    dfp_futex_wake(&mailbox->calls);
    return ticket;
}

static int exchange(enum dfp_question_type type, int32_t argument, struct dfp_deadline deadline,
                    uint64_t *collector_ns)
{
    struct dfp_question question = {(uint16_t)type, dfp_member.nested, dfp_member.pid, dfp_own_tid(),
                                    argument};
    uint32_t ticket = post(&question);
    const struct dfp_answer *answer = &dfp_member.control->answers[ticket % DFP_QUESTION_SLOTS];

    for (;;) {
        bool died = dfp_collector_died(dfp_member.control); /* first, since it may answer and then exit */
        uint32_t answered = atomic_load_explicit(&answer->ticket, memory_order_acquire);
        if (answered == ticket && !memcmp(&answer->question, &question, sizeof question))
            break;
        if (died || dfp_deadline_passed(&deadline))
            return died ? -EPIPE : -ETIMEDOUT;
        dfp_futex_wait(&answer->ticket, answered, DFP_WAIT_STEP_MS * DFP_MS);
    }
    if (collector_ns)
        *collector_ns = answer->time_ns;
    return answer->code;
}

int dfp_ask_briefly(enum dfp_question_type type, int32_t argument, uint64_t *collector_ns)
{
    if (dfp_member.mailbox->unanswered)
        return dfp_collector_died(dfp_member.control) ? -EPIPE : -ETIMEDOUT;

    int rc = exchange(type, argument, dfp_deadline(DFP_BRIEF_PATIENCE_MS, NULL), collector_ns);
    if (rc == -ETIMEDOUT) { /* the call makes sure that the collector sees this, and clears it */
        dfp_member.mailbox->unanswered = true;
        dfp_member.mailbox->calls++;
        dfp_futex_wake(&dfp_member.mailbox->calls);
    }
    return rc;
}

int dfp_ask(enum dfp_question_type type, int32_t argument, int patience_ms)
{
    const _Atomic uint32_t *progress = type == DFP_ASK_CLEARANCE ? NULL : &dfp_member.control->progress;
    return exchange(type, argument, dfp_deadline(patience_ms, progress), NULL);
}

void dfp_report_obstacle(int code, enum dfp_obstacle otherwise)
{
    dfp_member.mailbox->obstacles |= code == -EPERM       ? DFP_OBSTACLE_SECCOMP
                                     : code == -ETIMEDOUT ? DFP_OBSTACLE_NO_ANSWER
                                                          : otherwise;
}
