#include "live_recorder.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPARE_PIECES = 3, PATIENCE_MS = 2000, POLL_MS = 10, OPEN_FOLDERS = 4 };

/* A "%" in an output path starts a field. */
static char *output_pattern(const char *folder)
{
    struct dfp_buffer pattern = {0};

    for (const char *at = folder; *at; at++)
        dfp_buffer_printf(&pattern, *at == '%' ? "%c%%" : "%c", *at);
    dfp_buffer_printf(&pattern, "/live.dfprofile");
    return (char *)dfp_buffer_text(&pattern);
}

/* The terminal's keys and signals are the view's, so the command gets a process group of its own. */
static void leave_terminal(int log)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    setpgid(0, 0);
    if (isatty(STDIN_FILENO))
        dup2(nothing, STDIN_FILENO);
    if (log >= 0 && isatty(STDERR_FILENO))
        dup2(log, STDERR_FILENO);
    dup2(log >= 0 ? log : STDERR_FILENO, STDOUT_FILENO);
}

/* It runs dfprof afresh, which leaves the view's signal handlers and its screen behind. */
static _Noreturn void become_recorder(const struct live_recorder *recorder, const dfp_text_array *arguments,
                                      bool waits, pid_t view)
{
    const char *fixed[] = {"dfprof",
                           "record",
                           "--quiet",
                           "--output",
                           output_pattern(recorder->folder),
                           "--rotate",
                           "1s",
                           "--keep",
                           dfp_format("%d", LIVE_KEPT_S + SPARE_PIECES)};
    dfp_text_array words = {0};

    for (size_t i = 0; i < DFP_COUNT(fixed); i++)
        dfp_push(&words, fixed[i]);
    if (waits)
        dfp_push(&words, "--waits");
    dfp_each (argument, arguments)
        dfp_push(&words, *argument);
    dfp_push(&words, NULL);
    leave_terminal(recorder->log);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() == view)
        execv("/proc/self/exe", (char **)words.items);
    cli_warn("cannot start the capture: %s", strerror(errno));
    _exit(CLI_FAILED);
}

int live_recorder_start(struct live_recorder *recorder, const dfp_text_array *arguments, bool waits,
                        bool on_screen, struct dfp_error *err)
{
    const char *parent = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    char *folder = dfp_format("%s/dfprof-live-XXXXXX", parent);
    pid_t view = getpid();

    *recorder = (struct live_recorder){.folder = mkdtemp(folder), .log = -1};
    if (!recorder->folder) {
        dfp_fail(err, -errno, "set TMPDIR to a folder that you can write to",
                 "cannot make a folder in %s: %s", parent, strerror(errno));
        free(folder);
        return err->code;
    }
    char *log = dfp_format("%s/output", folder);
    if (on_screen)
        recorder->log = open(log, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    free(log);
    pid_t pid = on_screen && recorder->log < 0 ? -1 : fork();
    if (pid < 0)
        return dfp_fail(err, -errno, NULL, "cannot start the capture: %s", strerror(errno));
    if (pid == 0)
        become_recorder(recorder, arguments, waits, view);
    recorder->pid = pid;
    return 0;
}

/* It leaves the process unreaped, so that its number still names its process group. */
static bool is_over(const struct live_recorder *recorder)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)recorder->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

bool live_recorder_has_ended(struct live_recorder *recorder)
{
    int status = 0;

    if (recorder->pid && is_over(recorder)) {
        waitpid(recorder->pid, &status, 0);
        recorder->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        recorder->pid = 0;
    }
    return !recorder->pid;
}

/* record passes the signal on to the command. The group is signalled last, for what the command left behind.
 */
void live_recorder_stop(struct live_recorder *recorder)
{
    if (live_recorder_has_ended(recorder))
        return;
    kill(recorder->pid, SIGTERM);
    for (int waited_ms = 0; !is_over(recorder); waited_ms += POLL_MS) {
        if (waited_ms == PATIENCE_MS)
            cli_warn("waiting for the command to end; Ctrl-C kills it");
        if (usleep(POLL_MS * 1000) < 0 && waited_ms >= PATIENCE_MS)
            kill(-recorder->pid, SIGKILL);
    }
    kill(-recorder->pid, SIGTERM);
    live_recorder_has_ended(recorder);
    recorder->exit_status = 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void live_recorder_close(struct live_recorder *recorder)
{
    char bytes[BUFSIZ];
    ssize_t len;

    if (!recorder->folder)
        return;
    for (off_t at = 0; recorder->log >= 0 && (len = pread(recorder->log, bytes, sizeof bytes, at)) > 0;
         at += len)
        fwrite(bytes, 1, (size_t)len, stdout);
    if (recorder->log >= 0)
        close(recorder->log);
    nftw(recorder->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(recorder->folder);
}
