#include "collector/files/spool.h"

#include "base/clock.h"
#include "base/condition.h"
#include "base/memory.h"
#include "collector/files/hooks.h"
#include "collector/files/report.h"
#include "collector/files/user.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The end of a capture waits this long for the commands of --on-rotate, so that a quick failure is told. */
#define HOOK_PATIENCE_NS DFP_SECOND

enum { STACK_BYTES = 512 * 1024 };

/* Chunks that wait are merged into one step, which counts for all of them. */
struct step {
    enum dfp_flush kind;
    uint64_t count;
    struct dfp_buffer bytes;
    struct dfp_error failure;
};

struct dfp_spool {
    struct dfp_output_plan plan;
    struct dfp_watch watch;
    _Atomic uint32_t holders;

    /* The lock is never held across a call that can block. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    DFP_ARRAY(struct step) steps;
    size_t waiting_bytes;
    struct dfp_spool_state state;
    struct dfp_spool_result result;
    struct dfp_buffer warnings;
    int wake; /* -1 once the main thread may have closed it */

    /* The thread's alone. */
    struct dfp_output_file file;
    struct dfp_hooks hooks;
    struct dfp_buffer new_warnings;
};

/* ---- The thread ---- */

static void wake_and_unlock(struct dfp_spool *s)
{
    if (s->new_warnings.len)
        dfp_buffer_append(&s->warnings, s->new_warnings.data, s->new_warnings.len);
    s->new_warnings.len = 0;
    if (s->wake >= 0)
        eventfd_write(s->wake, 1);
    pthread_mutex_unlock(&s->lock);
}

static void show_paths(struct dfp_spool *s, bool at_report)
{
    pthread_mutex_lock(&s->lock);
    snprintf(s->result.artifact_path, PATH_MAX, "%s", s->plan.artifact ? s->file.path : "");
    snprintf(s->result.report_path, PATH_MAX, "%s", s->plan.report ? s->file.report_path : "");
    s->result.at_report = at_report;
    s->result.is_new = s->file.created;
    pthread_mutex_unlock(&s->lock);
}

/* `failure` is NULL when they went well. */
static void finish_steps(struct dfp_spool *s, uint64_t count, const struct dfp_error *failure)
{
    s->watch.progress++;
    pthread_mutex_lock(&s->lock);
    s->result.failure = failure ? *failure : (struct dfp_error){0};
    s->state.steps_done += count;
    s->state.busy = s->steps.len > 0;
    wake_and_unlock(s);
}

/* Gives how many commands are left. */
static uint32_t look_after_hooks(struct dfp_spool *s)
{
    uint32_t left = dfp_hooks_poll(&s->hooks);

    if (s->new_warnings.len) {
        pthread_mutex_lock(&s->lock);
        wake_and_unlock(s);
    }
    return left;
}

/* False when it is cancelled. */
static bool await_step(struct dfp_spool *s, struct step *step)
{
    for (bool found = false; !s->watch.cancelled;) {
        bool has_hooks = look_after_hooks(s);
        struct timespec until =
            dfp_timespec(dfp_now_ns() + (has_hooks ? DFP_WATCH_EVERY_MS * DFP_MS : 3600 * DFP_SECOND));
        pthread_mutex_lock(&s->lock);
        if (!s->steps.len && !s->watch.cancelled)
            pthread_cond_timedwait(&s->changed, &s->lock, &until);
        if ((found = s->steps.len && !s->watch.cancelled)) {
            *step = s->steps.items[0];
            memmove(s->steps.items, s->steps.items + 1, --s->steps.len * sizeof *step);
            s->waiting_bytes -= step->bytes.len;
        }
        pthread_mutex_unlock(&s->lock);
        if (found)
            return true;
    }
    return false;
}

static int open_files(struct dfp_spool *s, struct dfp_error *err)
{
    int rc = dfp_act_as_user(&s->plan, err);

    dfp_output_file_init(&s->file, &s->plan, &s->watch);
    show_paths(s, false);
    rc = rc < 0 ? rc : dfp_output_file_open(&s->file, err);
    show_paths(s, false);
    return rc < 0 || !s->plan.report ? rc : dfp_report_check(&s->file, err);
}

static void end_piece(struct dfp_spool *s, const struct step *step)
{
    struct dfp_error err;

    if (dfp_output_file_close(&s->file, &step->bytes, &err) < 0)
        dfp_buffer_printf(&s->new_warnings, "%s; that piece is %s, and the capture goes on in the next\n",
                          err.cause, s->file.begun ? "incomplete" : "lost");
    else
        dfp_hooks_add(&s->hooks, s->file.path);
    dfp_output_file_advance(&s->file);
    show_paths(s, false);
}

static void await_hooks_briefly(struct dfp_spool *s)
{
    uint64_t give_up_ns = dfp_now_ns() + HOOK_PATIENCE_NS;
    uint32_t left;

    while ((left = dfp_hooks_poll(&s->hooks)) && dfp_now_ns() < give_up_ns)
        usleep(2000);
    if (left)
        dfp_buffer_printf(&s->new_warnings,
                          "the --on-rotate command is still running for %u %s, and is left to finish\n", left,
                          left == 1 ? "file" : "files");
}

/* The report comes before the last command, which may take its file away. */
static int end_output(struct dfp_spool *s, const struct step *step, struct dfp_error *err)
{
    struct dfp_error ignored;
    int closed = dfp_output_file_close(&s->file, &step->bytes, err), reported = 0;

    if (s->plan.report && s->file.good.len) {
        show_paths(s, true);
        reported = dfp_report_write(&s->file, closed < 0 ? &ignored : err);
    }
    if (closed == 0 && s->plan.artifact)
        dfp_hooks_add(&s->hooks, s->file.path);
    await_hooks_briefly(s);
    return closed < 0 ? closed : reported;
}

static int take_step(struct dfp_spool *s, const struct step *step, struct dfp_error *err)
{
    if (step->failure.code && !s->file.failure.code)
        dfp_fail(&s->file.failure, step->failure.code, step->failure.remedy, "cannot write %s: %s",
                 s->file.path, step->failure.cause);
    if (step->kind == DFP_FLUSH_CHUNK)
        return dfp_output_file_write(&s->file, &step->bytes, err);
    if (step->kind == DFP_FLUSH_PIECE)
        end_piece(s, step);
    if (step->kind == DFP_FLUSH_ABANDON)
        dfp_output_file_abandon(&s->file);
    return step->kind == DFP_FLUSH_LAST ? end_output(s, step, err) : 0;
}

static void *run(void *spool)
{
    struct dfp_spool *s = spool;
    struct step step = {.count = 1};
    struct dfp_error err;

    /* So that its waking never takes the CPU from the host. Its children need no raised priority. */
    sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    int rc = open_files(s, &err);
    for (bool goes_on = rc == 0; goes_on; goes_on = step.kind < DFP_FLUSH_LAST) {
        finish_steps(s, step.count, rc < 0 ? &err : NULL);
        step.count = 0;
        if (!await_step(s, &step))
            break;
        rc = take_step(s, &step, &err);
        dfp_buffer_free(&step.bytes);
    }
    /* Whoever hears of the last step finds nothing left open, and no empty file. */
    dfp_output_file_deinit(&s->file);
    finish_steps(s, step.count, rc < 0 ? &err : NULL);

    for (; look_after_hooks(s); usleep(DFP_WATCH_EVERY_MS * 1000))
        s->watch.progress++; /* no request waits for this, and the commands have a limit of their own */
    dfp_hooks_deinit(&s->hooks);
    pthread_mutex_lock(&s->lock);
    s->state.ended = true;
    wake_and_unlock(s);
    dfp_spool_release(s);
    return NULL;
}

/* ---- For the other threads ---- */

static const char *copy(const char *text)
{
    return text ? dfp_format("%s", text) : NULL;
}

static void free_spool(struct dfp_spool *s)
{
    const char *copies[] = {s->plan.artifact, s->plan.report, s->plan.directory, s->plan.program,
                            s->plan.command};

    for (size_t i = 0; i < DFP_COUNT(copies); i++)
        free((char *)copies[i]);
    dfp_each (step, &s->steps)
        dfp_buffer_free(&step->bytes);
    dfp_array_free(&s->steps);
    dfp_buffer_free(&s->warnings);
    dfp_buffer_free(&s->new_warnings);
    free(s);
}

static bool start_thread(struct dfp_spool *s)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int rc = pthread_create(&thread, &attributes, run, s);
    pthread_attr_destroy(&attributes);
    return rc == 0;
}

struct dfp_spool *dfp_spool_start(const struct dfp_output_plan *plan, int wake)
{
    struct dfp_spool *s = dfp_alloc(1, sizeof *s);

    *s = (struct dfp_spool){.plan = *plan,
                            .holders = 2,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .state.busy = true,
                            .wake = wake,
                            .hooks = {.plan = &s->plan, .warnings = &s->new_warnings}};
    dfp_condition_init(&s->changed);
    s->plan.artifact = copy(plan->artifact);
    s->plan.report = copy(plan->report);
    s->plan.directory = copy(plan->directory);
    s->plan.program = copy(plan->program);
    s->plan.command = copy(plan->command);
    snprintf(s->result.artifact_path, PATH_MAX, "%s",
             plan->artifact ? plan->artifact : plan->report); /* until it is expanded */
    if (start_thread(s))
        return s;
    free_spool(s);
    return NULL;
}

struct dfp_spool *dfp_spool_share(struct dfp_spool *s)
{
    s->holders++;
    return s;
}

void dfp_spool_release(struct dfp_spool *s)
{
    if (--s->holders == 0)
        free_spool(s);
}

void dfp_spool_put(struct dfp_spool *s, enum dfp_flush kind, struct dfp_buffer *bytes,
                   const struct dfp_error *failure)
{
    pthread_mutex_lock(&s->lock);
    if (!s->steps.len || dfp_last(&s->steps)->kind != DFP_FLUSH_CHUNK)
        dfp_push(&s->steps, (struct step){0});

    struct step *step = dfp_last(&s->steps);
    if (failure)
        step->failure = *failure;
    else if (s->waiting_bytes > (size_t)DFP_BACKLOG_MB << 20)
        dfp_fail(&step->failure, -ENOBUFS, DFP_OTHER_PATH, "it has fallen %d MB behind the capture",
                 DFP_BACKLOG_MB);
    if (!step->failure.code && bytes->len) {
        dfp_buffer_append(&step->bytes, bytes->data, bytes->len);
        s->waiting_bytes += bytes->len;
    }
    bytes->len = 0;
    step->kind = kind;
    step->count++;
    s->state.busy = true;
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
}

void dfp_spool_cancel(struct dfp_spool *s)
{
    pthread_mutex_lock(&s->lock);
    s->watch.cancelled = true;
    s->wake = -1;
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
}

struct dfp_spool_state dfp_spool_state(struct dfp_spool *s)
{
    pthread_mutex_lock(&s->lock);
    struct dfp_spool_state state = s->state;
    pthread_mutex_unlock(&s->lock);
    state.progress = s->watch.progress;
    return state;
}

void dfp_spool_result(struct dfp_spool *s, struct dfp_spool_result *result)
{
    pthread_mutex_lock(&s->lock);
    *result = s->result;
    pthread_mutex_unlock(&s->lock);
}

void dfp_spool_take_warnings(struct dfp_spool *s, struct dfp_buffer *lines)
{
    pthread_mutex_lock(&s->lock);
    if (s->warnings.len)
        dfp_buffer_append(lines, s->warnings.data, s->warnings.len);
    s->warnings.len = 0;
    pthread_mutex_unlock(&s->lock);
}
