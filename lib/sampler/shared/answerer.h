/* Answers the questions in the mailbox, on a thread of its own, since a host waits for each. It also turns
 * the doorbells, which are futexes because hosts hold no descriptor, into something that epoll can wait for.
 */
#pragma once

#include "sampler/shared/pool.h"

/* A question that only the draining thread can answer: DFP_ASK_CLOSE or DFP_ASK_LEAVE. */
struct dfp_passed_question {
    struct dfp_question question;
    uint32_t ticket;
    pid_t pid; /* in our namespace */
};

struct dfp_answerer {
    struct dfp_pool *pool;
    int eventfd; /* gets an edge when a doorbell rings, or a question is passed on */

    pthread_t threads[2];
    unsigned thread_count;
    _Atomic bool stopping;
    uint32_t seen_tickets[DFP_QUESTION_SLOTS];
    pthread_mutex_t lock; /* covers `passed` and the answers */
    DFP_ARRAY(struct dfp_passed_question) passed;
};

/* The control block must be filled in. Hosts take the collector for dead when the calling thread ends before
 * dfp_answerer_stop, which it must also be the one to call. */
int dfp_answerer_start(struct dfp_answerer *answerer, struct dfp_pool *pool, struct dfp_error *err);
void dfp_answerer_stop(struct dfp_answerer *answerer);

/* False when none is waiting. */
bool dfp_answerer_take(struct dfp_answerer *answerer, struct dfp_passed_question *passed);
/* Any thread may call it. */
void dfp_answer(struct dfp_answerer *answerer, const struct dfp_passed_question *passed, int code);

/* Whether a thread is seen to have no more seccomp filters than the capture allows. */
bool dfp_is_cleared(const struct dfp_pool *pool, pid_t pid, pid_t tid);
/* Whether a process has a thread with more seccomp filters than the capture allows, or cannot be looked at.
 */
bool dfp_is_confined(const struct dfp_pool *pool, pid_t pid);
