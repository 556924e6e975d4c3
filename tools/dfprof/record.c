/* `dfprof record` starts a collector, as the library does, and then only looks after the command. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli.h"
#include "record_child.h"
#include "record_options.h"
#include "sampler/proc.h"
#include "status_line.h"
#include "wire/discovery.h"
#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_EVERY_NS (250 * DFP_MS)

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, STATUS_PATIENCE_MS = 200 };

struct recording {
    struct cli_record_options options;
    struct cli_command command;
    sigset_t signals;
    struct dfp_keeper keeper;
    struct dfp_request request;
    struct dfp_reply opened, reply;
    const struct dfp_control *control; /* for its counter of progress; NULL if the collector ended at once */
    uint64_t start_ns;
    bool capturing, failed, interrupted;
};

/* ---- Talking to the collector ---- */

static void warn_lines(const char *lines)
{
    if (*lines)
        cli_status_hide();
    for (int len; *lines; lines += len + (lines[len] == '\n')) {
        len = (int)strcspn(lines, "\n");
        cli_warn("%.*s", len, lines);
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
    warn_lines(r->reply.message);
    r->failed |= rc < 0;
    r->capturing = rc == 0;
    return rc == 0;
}

static void describe_target(struct recording *r)
{
    struct dfp_request *request = &r->request;
    const dfp_text_array *words = &r->options.command;
    struct dfp_proc_stat stat = {0};

    if (r->options.pid) {
        dfp_proc_stat(request->pid, &stat);
        snprintf(request->program, sizeof request->program, "%s", stat.name);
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
    r->capturing = dfp_launch(r->options.settings.items, &r->request, &r->opened, &r->keeper) == 0;
    r->control = r->capturing ? dfp_control_attach(r->opened.address) : NULL;
    r->request.output = r->opened.output;
    r->request.run_is_operation = r->options.iterations > 0;
    r->start_ns = dfp_now_ns();
    warn_lines(r->opened.message);
    return r->capturing;
}

/* ---- Telling the user ---- */

static struct dfp_short_text counted(uint64_t count, const char *thing)
{
    struct dfp_short_text text;

    snprintf(text.text, sizeof text.text, "%.19s %.9s%s", dfp_count_text((int64_t)count).text, thing,
             count == 1 ? "" : "s");
    return text;
}

static char *progress_text(const struct dfp_progress *progress)
{
    struct dfp_buffer text = {0};

    dfp_buffer_printf(&text, "%s", counted(progress->samples, "sample").text);
    if (progress->lost_samples)
        dfp_buffer_printf(&text, " (%s more lost)", dfp_count_text((int64_t)progress->lost_samples).text);
    if (progress->scopes || progress->dropped_scopes)
        dfp_buffer_printf(&text, " and %s", counted(progress->scopes, "scope").text);
    if (progress->dropped_scopes)
        dfp_buffer_printf(&text, " (%s more dropped)",
                          dfp_count_text((int64_t)progress->dropped_scopes).text);
    dfp_buffer_printf(&text, " in %s", dfp_duration_text((double)progress->elapsed_ns).text);
    return (char *)dfp_buffer_text(&text);
}

static void show_status(const struct recording *r)
{
    char *progress = progress_text(&r->reply.progress);
    char *line = dfp_format("dfprof: recording, %s%s", progress, r->options.pid ? "; Ctrl-C ends it" : "");

    if (!r->options.quiet)
        cli_status_show(line);
    free(line);
    free(progress);
}

/* From here where it can be, and as a shell would take it. */
static char *path_to_type(const struct recording *r, const char *path)
{
    size_t len = strlen(r->request.directory);
    bool below = len && !strncmp(path, r->request.directory, len) && path[len] == '/' && path[len + 1] != '-';

    return dfp_quote_command(&(const char *){below ? path + len + 1 : path}, 1);
}

/* Ranks and pieces are read together, and one rank is enough to say so. */
static void suggest_folder(const struct recording *r)
{
    const char *path = r->reply.artifact_path;
    char *folder = dfp_format("%.*s", (int)(dfp_basename(path) - path), path),
         *typed = path_to_type(r, folder);

    if (r->opened.address.rank <= 0)
        cli_warn("next: dfprof inspect %s    (a folder that holds one run's files is read as one)",
                 strcmp(typed, "''") == 0 ? "." : typed);
    free(typed);
    free(folder);
}

static void summarise(const struct recording *r)
{
    const struct dfp_reply *reply = &r->reply;
    char *progress = progress_text(&reply->progress), *file = path_to_type(r, reply->artifact_path);
    char *report = path_to_type(r, reply->report_path);
    struct stat status;

    if (r->command.stdout_is_taken || stat(reply->artifact_path, &status) < 0 || !S_ISREG(status.st_mode)) {
        cli_warn("%s", progress);
    } else {
        cli_warn("%s; wrote %s (%s)", progress, file, dfp_size_text((uint64_t)status.st_size).text);
        if (r->opened.address.rank >= 0 || r->options.rotates)
            suggest_folder(r);
        else if (*reply->report_path && !reply->progress.processes)
            cli_warn("next: open %s, or run 'dfprof inspect %s'", report, file);
        else
            cli_warn("next: dfprof inspect %s    or: dfprof report %s -o report.html", file, file);
    }
    free(progress);
    free(file);
    free(report);
}

static void finish(struct recording *r, enum dfp_request_type how)
{
    bool done = ask(r, how);

    cli_status_hide();
    r->capturing = false;
    if (done && r->reply.progress.processes)
        cli_warn("%u of the command's processes run on, and the profile is incomplete until they end; "
                 "'kill %d' ends it now",
                 r->reply.progress.processes, r->opened.collector_pid);
    if (done && !r->options.quiet)
        summarise(r);
}

/* ---- Waiting ---- */

static uint64_t time_left_ns(const struct recording *r)
{
    uint64_t elapsed_ns = dfp_now_ns() - r->start_ns;

    return r->options.duration_ns && r->capturing
               ? r->options.duration_ns - DFP_MIN(elapsed_ns, r->options.duration_ns)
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
    bool shows_status = !r->options.quiet && isatty(STDERR_FILENO);
    int exit_status = 0;

    for (;;) {
        siginfo_t info;
        int signal = await_signal(r, &info);
        if (signal == SIGCHLD && reap(r, child, &exit_status))
            return exit_status;
        r->interrupted |= signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
        if (signal && is_for_the_command(&info, child))
            kill(child, signal);
        if (!time_left_ns(r)) {
            finish(r, DFP_REQUEST_CLOSE);
            if (!r->options.quiet)
                cli_warn("the capture has ended, and the command runs on");
        } else if (!signal && shows_status && ask(r, DFP_REQUEST_STATUS)) {
            show_status(r);
        }
    }
}

/* ---- The two ways ---- */

static int run_once(struct recording *r, struct cli_child *child, bool first)
{
    r->request.pid = child->pid;
    bool ready = ask(r, DFP_REQUEST_RUN_BEGIN);
    int rc = cli_child_release(child, ready ? &r->opened : NULL), exit_status = await_child(r, child->pid);

    if (rc < 0) {
        cli_warn("cannot run %s: %s; check its name, its permissions and PATH", r->command.words[0],
                 strerror(-rc));
        exit_status = rc == -ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
    }
    r->request.exit_status = exit_status;
    ask(r, rc < 0 && first ? DFP_REQUEST_ABANDON : DFP_REQUEST_RUN_END);
    r->capturing &= !(rc < 0 && first);
    return exit_status;
}

static bool fork_child(struct recording *r, struct cli_child *child)
{
    int rc = cli_child_fork(&r->command, child);

    if (rc < 0)
        cli_warn("cannot start a process: %s; check 'ulimit -u'", strerror(-rc));
    return rc == 0;
}

/* One run is forked first, so that %p is its pid. Several inherit their events from us. */
static int record_command(struct recording *r)
{
    struct cli_child child = {0};
    bool once = r->options.iterations <= 1;
    int exit_status = 0;

    if (once && !fork_child(r, &child))
        return CLI_RECORD_FAILED;
    if (!start(r, DFP_FROM_LAUNCHER, child.pid)) {
        if (once)
            cli_child_release(&child, NULL);
        return CLI_RECORD_FAILED;
    }
    for (uint64_t run = 0;
         run < DFP_MAX(r->options.iterations, 1) && !exit_status && r->capturing && !r->interrupted; run++) {
        exit_status = once || fork_child(r, &child) ? run_once(r, &child, run == 0) : CLI_RECORD_FAILED;
        if (exit_status && run + 1 < r->options.iterations)
            cli_warn("run %" PRIu64 " ended with status %d, so there are no more", run + 1, exit_status);
    }
    finish(r, DFP_REQUEST_LEAVE);
    return exit_status || !r->failed ? exit_status : CLI_RECORD_FAILED;
}

static int record_process(struct recording *r)
{
    siginfo_t info;

    if (!start(r, DFP_FROM_ATTACH, (pid_t)r->options.pid))
        return CLI_RECORD_FAILED;
    for (int signal = 0; (!signal || signal == SIGCHLD) && r->capturing && time_left_ns(r);
         signal = await_signal(r, &info)) {
        if (!ask(r, DFP_REQUEST_STATUS))
            continue;
        if (!r->reply.progress.processes)
            break;
        show_status(r);
    }
    finish(r, DFP_REQUEST_CLOSE);
    return r->failed ? CLI_RECORD_FAILED : CLI_DONE;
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

int cli_record(int argc, char **argv)
{
    struct recording *r = dfp_alloc(1, sizeof *r);
    int status = CLI_RECORD_FAILED;

    if (cli_record_parse(argc, argv, &r->options)) {
        const char *output = r->options.output ? r->options.output : "";
        r->command.words = r->options.command.items;
        r->command.variables = r->options.settings;
        r->command.variables.len--;
        r->command.preload = strstr(output, "%r") && dfp_mpi_rank() < 0;
        r->command.stdout_is_taken = !strcmp(output, "-");
        take_signals(r);
        fill_closed_streams();
        status = r->options.pid ? record_process(r) : record_command(r);
    }
    cli_record_options_free(&r->options);
    free(r);
    return status;
}
