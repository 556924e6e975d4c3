#include "record/recording.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "record/child.h"
#include "sampler/proc.h"
#include "wire/discovery.h"
#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_EVERY_NS (250 * DFP_MS)

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, STATUS_PATIENCE_MS = 200 };

struct recording {
    const struct dfp_recording_plan *plan;
    const struct dfp_recording_listener *listener;
    struct dfp_command command;
    sigset_t signals;
    struct dfp_keeper keeper;
    struct dfp_request request;
    struct dfp_reply opened, reply;
    const struct dfp_control *control; /* for its counter of progress; NULL if the collector ended at once */
    uint64_t start_ns;
    bool capturing, failed, interrupted;
};

/* ---- Talking to the collector ---- */

__attribute__((format(printf, 2, 3))) static void warn(const struct recording *r, const char *format, ...)
{
    char line[sizeof r->reply.message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    r->listener->warn(r->listener->context, line);
}

static void warn_lines(const struct recording *r, const char *lines)
{
    for (int len; *lines; lines += len + (lines[len] == '\n')) {
        len = (int)strcspn(lines, "\n");
        warn(r, "%.*s", len, lines);
    }
}

static bool ask(struct recording *r, enum dfp_request_type type)
{
    if (!r->capturing)
        return false;
    r->request.type = type;
    int rc = dfp_request_send(r->opened.address.token, &r->request, &r->reply,
                              type == DFP_REQUEST_STATUS
                                  ? dfp_deadline(STATUS_PATIENCE_MS, NULL)
                                  : dfp_deadline(DFP_PATIENCE_MS, r->control ? &r->control->progress : NULL));
    if (type == DFP_REQUEST_STATUS && (rc == -ETIMEDOUT || rc == -EAGAIN))
        return false;
    warn_lines(r, r->reply.message);
    r->failed |= rc < 0;
    r->capturing = rc == 0;
    return rc == 0;
}

static void describe_target(struct recording *r)
{
    struct dfp_request *request = &r->request;
    const dfp_text_array *words = &r->plan->command;
    struct dfp_proc_stat stat = {0};

    if (r->plan->pid) {
        dfp_proc_stat(request->pid, &stat);
        snprintf(request->program, sizeof request->program, "%s", r->plan->name ? r->plan->name : stat.name);
        snprintf(request->command, sizeof request->command, "%s", r->plan->name ? r->plan->name : "");
        return;
    }
    char *command = dfp_quote_command(words->items, words->len - 1);
    snprintf(request->program, sizeof request->program, "%s", dfp_basename(words->items[0]));
    snprintf(request->command, sizeof request->command, "%s", command);
    free(command);
}

static bool start(struct recording *r, enum dfp_origin origin, pid_t pid)
{
    r->request =
        (struct dfp_request){.type = DFP_REQUEST_OPEN, .origin = origin, .pid = pid, .exit_status = -1};
    describe_target(r);
    if (!getcwd(r->request.directory, sizeof r->request.directory))
        r->request.directory[0] = '\0';
    r->capturing = dfp_launch(r->plan->settings.items, &r->request, &r->opened, &r->keeper) == 0;
    r->control = r->capturing ? dfp_control_attach(r->opened.address) : NULL;
    r->request.output = r->opened.output;
    r->request.run_is_operation = r->plan->iterations > 0;
    r->start_ns = dfp_now_ns();
    warn_lines(r, r->opened.message);
    return r->capturing;
}

static void tell_progress(const struct recording *r, const struct dfp_progress *progress)
{
    if (r->listener->progress)
        r->listener->progress(r->listener->context, progress);
}

static void finish(struct recording *r, enum dfp_request_type how)
{
    bool done = ask(r, how);

    tell_progress(r, NULL);
    r->capturing = false;
    if (done && r->reply.progress.processes)
        warn(r,
             "%u of the command's processes run on, and the profile is incomplete until they end; "
             "'kill %d' ends it now",
             r->reply.progress.processes, r->opened.collector_pid);
    if (done)
        r->listener->recorded(
            r->listener->context,
            &(struct dfp_recorded){.reply = &r->reply,
                                   .directory = r->request.directory,
                                   .rank = r->opened.address.rank,
                                   .command_runs_on = how == DFP_REQUEST_CLOSE && !r->plan->pid});
}

/* ---- Waiting ---- */

static uint64_t time_left_ns(const struct recording *r)
{
    uint64_t elapsed_ns = dfp_now_ns() - r->start_ns;

    return r->plan->duration_ns && r->capturing
               ? r->plan->duration_ns - DFP_MIN(elapsed_ns, r->plan->duration_ns)
               : UINT64_MAX;
}

/* Gives a signal, or 0 when it is time to look at the status again. */
static int await_signal(const struct recording *r, siginfo_t *info)
{
    struct timespec pause = dfp_timespec(DFP_MIN(STATUS_EVERY_NS, time_left_ns(r)));
    int signal = sigtimedwait(&r->signals, info, &pause);

    return DFP_MAX(signal, 0);
}

/* Reaps any child, since as PID 1 it inherits them. */
static bool reap(struct recording *r, pid_t child, int *exit_status)
{
    struct dfp_usage before = {0}, after = {0};
    bool ended = false;
    int status;

    dfp_usage_add(&before, RUSAGE_CHILDREN);
    for (pid_t pid; !ended && (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        ended = pid == child;
    if (!ended)
        return false;
    dfp_usage_add(&after, RUSAGE_CHILDREN);
    r->request.usage = (struct dfp_usage){after.user_ns - before.user_ns, after.system_ns - before.system_ns};
    *exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

/* What the terminal sends, it sends to the command too, but a hangup goes to the session's leader alone. */
static bool is_for_the_command(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGHUP && getsid(0) == getpid();
    return info->si_signo != SIGCHLD && info->si_pid != child;
}

static int await_child(struct recording *r, pid_t child)
{
    int exit_status = 0;

    for (;;) {
        siginfo_t info;
        int signal = await_signal(r, &info);
        if (signal == SIGCHLD && reap(r, child, &exit_status))
            return exit_status;
        r->interrupted |= signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
        if (signal && is_for_the_command(&info, child))
            kill(child, signal);
        if (!time_left_ns(r))
            finish(r, DFP_REQUEST_CLOSE);
        else if (!signal && (r->listener->progress || r->plan->rotates) && ask(r, DFP_REQUEST_STATUS))
            tell_progress(r, &r->reply.progress);
    }
}

/* ---- The two ways ---- */

static int run_once(struct recording *r, struct dfp_child *child, bool first)
{
    r->request.pid = child->pid;
    bool ready = ask(r, DFP_REQUEST_RUN_BEGIN);
    int rc = dfp_child_release(&r->command, child, ready ? &r->opened : NULL),
        exit_status = await_child(r, child->pid);

    if (rc < 0) {
        warn(r, "cannot run %s: %s; check its name, its permissions and PATH", r->command.words[0],
             strerror(-rc));
        exit_status = rc == -ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
    }
    r->request.exit_status = exit_status;
    ask(r, rc < 0 && first ? DFP_REQUEST_ABANDON : DFP_REQUEST_RUN_END);
    r->capturing &= !(rc < 0 && first);
    return exit_status;
}

static bool fork_child(struct recording *r, struct dfp_child *child)
{
    int rc = dfp_child_fork(&r->command, child);

    if (rc < 0)
        warn(r, "cannot start a process: %s; check 'ulimit -u'", strerror(-rc));
    return rc == 0;
}

/* One run is forked first, so that %p is its pid. Several inherit their events from us. */
static int record_command(struct recording *r)
{
    struct dfp_child child = {0};
    bool once = r->plan->iterations <= 1;
    int exit_status = 0;

    if (once && !fork_child(r, &child))
        return DFP_RECORD_FAILED;
    if (!start(r, DFP_FROM_LAUNCHER, child.pid)) {
        if (once)
            dfp_child_release(&r->command, &child, NULL);
        return DFP_RECORD_FAILED;
    }
    for (uint64_t run = 0;
         run < DFP_MAX(r->plan->iterations, 1) && !exit_status && r->capturing && !r->interrupted; run++) {
        exit_status = once || fork_child(r, &child) ? run_once(r, &child, run == 0) : DFP_RECORD_FAILED;
        if (exit_status && run + 1 < r->plan->iterations)
            warn(r, "run %" PRIu64 " ended with status %d, so there are no more", run + 1, exit_status);
    }
    finish(r, DFP_REQUEST_LEAVE);
    return exit_status || !r->failed ? exit_status : DFP_RECORD_FAILED;
}

static int record_process(struct recording *r)
{
    siginfo_t info;

    if (!start(r, DFP_FROM_ATTACH, r->plan->pid))
        return DFP_RECORD_FAILED;
    for (int signal = 0; (!signal || signal == SIGCHLD) && r->capturing && time_left_ns(r);
         signal = await_signal(r, &info)) {
        if (!ask(r, DFP_REQUEST_STATUS))
            continue;
        if (!r->reply.progress.processes)
            break;
        tell_progress(r, &r->reply.progress);
    }
    finish(r, DFP_REQUEST_CLOSE);
    return r->failed ? DFP_RECORD_FAILED : 0;
}

static void take_signals(struct recording *r)
{
    static const int taken[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

    sigemptyset(&r->signals);
    for (size_t i = 0; i < DFP_COUNT(taken); i++)
        sigaddset(&r->signals, taken[i]);
    sigset_t blocked = r->signals;
    sigaddset(&blocked, SIGPIPE); /* neither may a failed message of ours change the exit status */
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &r->command.signal_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &r->command.on_child);
}

/* Or a socket of ours would get the number, and our messages. The command finds them closed, as they were. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

int dfp_record(const struct dfp_recording_plan *plan, const struct dfp_recording_listener *listener)
{
    struct recording *r = dfp_alloc(1, sizeof *r);

    r->plan = plan;
    r->listener = listener;
    r->command = (struct dfp_command){.words = plan->command.items,
                                      .variables = plan->settings,
                                      .probe_needs = plan->probe_needs,
                                      .preload = plan->preloads || (plan->ranks_record && dfp_mpi_rank() < 0),
                                      .stdout_is_taken = plan->stdout_is_taken};
    r->command.variables.len--;
    take_signals(r);
    fill_closed_streams();
    int status = plan->pid ? record_process(r) : record_command(r);
    free(r);
    return status;
}
