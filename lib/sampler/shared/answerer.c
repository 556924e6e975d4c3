#include "sampler/shared/answerer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/proc.h"
#include "wire/discovery.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK_EVERY_NS (250 * DFP_MS)

enum { STACK_BYTES = 256 * 1024 };

/* ---- Who asks, and is it confined? ---- */

/* -1 when the thread cannot be looked at. */
static int filters_of(pid_t pid, pid_t tid)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/status", pid, tid);
    return dfp_seccomp_filters(path);
}

bool dfp_is_cleared(const struct dfp_pool *pool, pid_t pid, pid_t tid)
{
    int filters = filters_of(pid, tid);
    return pool->allowed_filters == INT_MAX || (filters >= 0 && filters <= pool->allowed_filters);
}

bool dfp_is_confined(const struct dfp_pool *pool, pid_t pid)
{
    dfp_u32_array tids = {0};
    bool confined = dfp_proc_threads(pid, &tids) < 0;

    dfp_each (tid, &tids)
        confined = confined || filters_of(pid, (pid_t)*tid) > pool->allowed_filters;
    dfp_array_free(&tids);
    return confined && pool->allowed_filters != INT_MAX;
}

/* The processes that have this number in an inner pid namespace. NSpid lists a process's numbers from ours
 * in. */
static dfp_u32_array with_inner_pid(pid_t inner_pid)
{
    dfp_u32_array found = {0};
    glob_t folders = {0};
    char status[4096];

    glob("/proc/[1-9]*", GLOB_NOSORT, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        dfp_proc_read(status, sizeof status, "%s/status", folders.gl_pathv[i]);
        char *rest = strstr(status, "\nNSpid:\t");
        long outer = rest ? strtol(rest + 8, &rest, 10) : 0, inner = 0;
        while (rest && *rest == '\t')
            inner = strtol(rest, &rest, 10);
        if (inner && inner == inner_pid)
            dfp_push(&found, (uint32_t)outer);
    }
    globfree(&folders);
    return found;
}

/* The asker cannot say which namespace it is in, so
 * those that descend from the capture's first process are taken if there are any, and else all. */
static dfp_u32_array find_nested(const struct dfp_pool *pool, pid_t inner_pid)
{
    dfp_u32_array found = with_inner_pid(inner_pid);
    uint32_t descendants = 0;

    dfp_each (pid, &found)
        if (dfp_proc_descends_from((pid_t)*pid, pool->control->root_pid))
            found.items[descendants++] = *pid;
    found.len = descendants ? descendants : found.len;
    return found;
}

static int judge_clearance(const struct dfp_pool *pool, const struct dfp_question *question)
{
    if (pool->allowed_filters == INT_MAX)
        return 0;
    int filters = question->nested ? -1 : filters_of(question->pid, question->tid);
    if (filters >= 0)
        return filters > pool->allowed_filters ? -EPERM : 0;

    dfp_u32_array candidates = find_nested(pool, question->pid);
    bool confined = !candidates.len;
    dfp_each (pid, &candidates)
        confined = confined || dfp_is_confined(pool, (pid_t)*pid);
    dfp_array_free(&candidates);
    return confined ? -EPERM : 0;
}

static pid_t outer_pid(const struct dfp_pool *pool, const struct dfp_question *question)
{
    if (!question->nested)
        return question->pid;

    dfp_u32_array candidates = find_nested(pool, question->pid);
    pid_t pid = candidates.len == 1 ? (pid_t)candidates.items[0] : 0;
    dfp_array_free(&candidates);
    return pid;
}

/* ---- Answering ---- */

void dfp_answer(struct dfp_answerer *answerer, const struct dfp_passed_question *passed, int code)
{
    struct dfp_answer *answer = &answerer->pool->control->answers[passed->ticket % DFP_QUESTION_SLOTS];

    pthread_mutex_lock(&answerer->lock);
    answer->question = passed->question;
    answer->code = code;
    answer->time_ns = dfp_now_ns();
    atomic_store_explicit(&answer->ticket, passed->ticket, memory_order_release);
    pthread_mutex_unlock(&answerer->lock);
    dfp_futex_wake(&answer->ticket);
}

static void pass_on(struct dfp_answerer *answerer, struct dfp_passed_question passed)
{
    passed.pid = outer_pid(answerer->pool, &passed.question);
    pthread_mutex_lock(&answerer->lock);
    if (answerer->passed.len < DFP_QUESTION_SLOTS)
        dfp_push(&answerer->passed, passed);
    pthread_mutex_unlock(&answerer->lock);
    eventfd_write(answerer->eventfd, 1);
}

bool dfp_answerer_take(struct dfp_answerer *answerer, struct dfp_passed_question *passed)
{
    pthread_mutex_lock(&answerer->lock);
    bool any = answerer->passed.len;
    if (any) {
        *passed = answerer->passed.items[0];
        memmove(answerer->passed.items, answerer->passed.items + 1, --answerer->passed.len * sizeof *passed);
    }
    pthread_mutex_unlock(&answerer->lock);
    return any;
}

static void answer_new_questions(struct dfp_answerer *answerer)
{
    for (uint32_t i = 0; i < DFP_QUESTION_SLOTS; i++) {
        struct dfp_posted_question *slot = &answerer->pool->mailbox->questions[i];
        uint32_t ticket = atomic_load_explicit(&slot->ticket, memory_order_acquire);
        if (ticket == answerer->seen_tickets[i])
            continue;
        answerer->seen_tickets[i] = ticket;

        struct dfp_passed_question asked = {.question = slot->question, .ticket = ticket};
        if (asked.question.type == DFP_ASK_CLEARANCE)
            dfp_answer(answerer, &asked, judge_clearance(answerer->pool, &asked.question));
        else if (asked.question.type == DFP_ASK_ADOPTION)
            dfp_answer(answerer, &asked, dfp_pool_adopt(answerer->pool, asked.question.argument));
        else if (asked.question.type == DFP_ASK_CLOSE || asked.question.type == DFP_ASK_LEAVE)
            pass_on(answerer, asked);
        else
            dfp_answer(answerer, &asked, -EINVAL);
    }
}

/* A host changes `calls` after whatever it wants seen, so the wait ends at once if anything was missed. */
static void *serve_mailbox(void *context)
{
    struct dfp_answerer *answerer = context;
    struct dfp_pool *pool = answerer->pool;
    uint64_t next_look_ns = 0;

    for (uint32_t calls; calls = pool->mailbox->calls, !answerer->stopping;) {
        if (pool->mailbox->doorbell)
            eventfd_write(answerer->eventfd, 1);
        pool->mailbox->unanswered = false;
        answer_new_questions(answerer);
        if (dfp_now_ns() >= next_look_ns) {
            pid_t root = pool->control->root_pid;
            pool->control->root_is_confined = filters_of(root, root) > pool->allowed_filters;
            pool->v1.control->heartbeat = pool->control->progress;
            next_look_ns = dfp_now_ns() + LOOK_EVERY_NS;
        }
        dfp_futex_wait(&pool->mailbox->calls, calls, LOOK_EVERY_NS);
    }
    return NULL;
}

static void *relay_v1_doorbell(void *context)
{
    struct dfp_answerer *answerer = context;
    _Atomic uint32_t *doorbell = &answerer->pool->v1.control->doorbell;

    for (uint32_t seen; seen = *doorbell, !answerer->stopping;) {
        if (seen)
            eventfd_write(answerer->eventfd, 1);
        dfp_futex_wait(doorbell, seen, DFP_SECOND);
    }
    return NULL;
}

/* ---- Starting and stopping ---- */

static void hold_sign_of_life(pthread_mutex_t *alive)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(alive);
}

int dfp_answerer_start(struct dfp_answerer *answerer, struct dfp_pool *pool, struct dfp_error *err)
{
    void *(*const jobs[])(void *) = {serve_mailbox, relay_v1_doorbell};
    pthread_attr_t attributes;

    *answerer = (struct dfp_answerer){
        .pool = pool, .eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = answerer->eventfd < 0 ? errno : 0;
    hold_sign_of_life(&pool->control->alive);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (unsigned i = 0; rc == 0 && i < DFP_COUNT(jobs); i++) {
        rc = pthread_create(&answerer->threads[i], &attributes, jobs[i], answerer);
        answerer->thread_count += rc == 0;
    }
    pthread_attr_destroy(&attributes);
    return rc ? dfp_fail(err, -rc, "check 'ulimit -u', 'ulimit -n' and 'ulimit -v'",
                         "the collector cannot start a thread: %s", strerror(rc))
              : 0;
}

/* Hosts then see what the kernel would have shown them at the collector's exit, and wait for nothing more. */
void dfp_answerer_stop(struct dfp_answerer *answerer)
{
    struct dfp_pool *pool = answerer->pool;

    if (!pool)
        return;
    answerer->stopping = true;
    pool->mailbox->calls++;
    pool->v1.control->doorbell++;
    dfp_futex_wake(&pool->mailbox->calls);
    dfp_futex_wake(&pool->v1.control->doorbell);
    while (answerer->thread_count)
        pthread_join(answerer->threads[--answerer->thread_count], NULL);
    pthread_mutex_unlock(&pool->control->alive);
    __atomic_store_n(&pool->control->alive.__data.__lock, FUTEX_OWNER_DIED, __ATOMIC_RELEASE);
    for (uint32_t i = 0; i < DFP_QUESTION_SLOTS; i++)
        if (pool->mailbox->questions[i].ticket != pool->control->answers[i].ticket)
            dfp_futex_wake(&pool->control->answers[i].ticket);
    dfp_array_free(&answerer->passed);
    close(answerer->eventfd);
}
