#include "collector/files/subprocess.h"

#include "base/array.h"
#include "base/memory.h"
#include "collector/files/user.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* So that a child that never stops writing cannot keep the thread. */
enum { READS_AT_ONCE = 64, CANNOT_RUN = 127 };

struct launch {
    const struct dfp_output_plan *plan;
    const char *const *words;
    dfp_text_array environment;
    int out, messages;
};

/* It shares the collector's memory, so it keeps to system calls. */
static _Noreturn void become(const struct launch *launch)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setpgid(0, 0);
    dup2(launch->messages, STDERR_FILENO);
    if (launch->out >= 0)
        dup2(launch->out, STDOUT_FILENO);
    if (dfp_become_user(launch->plan) && (chdir(launch->plan->directory) == 0 || chdir("/") == 0))
        execve(launch->words[0], (char *const *)launch->words, (char *const *)launch->environment.items);
    _exit(CANNOT_RUN);
}

/* fork would lock the address space while it copies it, and so hold up the thread that reads the rings. */
static pid_t spawn(const struct launch *launch)
{
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

    if (pid == 0)
        become(launch); // NOLINT(clang-analyzer-unix.Vfork)
    return pid < 0 ? -errno : pid;
}

int dfp_subprocess_start(struct dfp_subprocess *child, const struct dfp_output_plan *plan,
                         const char *const *words, int out)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    struct launch launch = {.plan = plan, .words = words, .out = out, .messages = ends[1]};
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "DFPROF_", strlen("DFPROF_")) != 0)
            dfp_push(&launch.environment, *variable);
    dfp_push(&launch.environment, NULL);
    *child = (struct dfp_subprocess){.pid = spawn(&launch), .messages = ends[0]};
    dfp_array_free(&launch.environment);
    close(ends[1]);
    if (child->pid < 0)
        close(ends[0]);
    return DFP_MIN(child->pid, 0);
}

static void close_messages(struct dfp_subprocess *child)
{
    if (child->messages >= 0)
        close(child->messages);
    child->messages = -1;
}

static void keep_end(struct dfp_subprocess *child, const char *text, size_t len)
{
    size_t room = sizeof child->said - 1, added = DFP_MIN(len, room);
    size_t old = strlen(child->said), kept = DFP_MIN(old, room - added);

    memmove(child->said, child->said + old - kept, kept);
    memcpy(child->said + kept, text + len - added, added);
    child->said[kept + added] = '\0';
}

static void read_messages(struct dfp_subprocess *child, int patience_ms)
{
    char text[16384];
    struct pollfd messages = {.fd = child->messages, .events = POLLIN};

    for (int i = 0; i < READS_AT_ONCE && poll(&messages, 1, i ? 0 : patience_ms) > 0; i++) {
        ssize_t len = read(child->messages, text, sizeof text);
        if (len <= 0) {
            close_messages(child);
            return;
        }
        keep_end(child, text, (size_t)len);
    }
}

bool dfp_subprocess_has_ended(struct dfp_subprocess *child, int patience_ms)
{
    /* Its standard error ends a moment before it can be waited for. */
    read_messages(child, child->messages < 0 ? DFP_MIN(patience_ms, 1) : patience_ms);
    if (waitpid(child->pid, &child->status, WNOHANG) == 0)
        return false;
    read_messages(child, 0);
    close_messages(child);
    return true;
}

void dfp_subprocess_kill(const struct dfp_subprocess *child)
{
    kill(-child->pid, SIGKILL);
}

char *dfp_subprocess_complaint(const struct dfp_subprocess *child)
{
    const char *end = child->said + strlen(child->said), *line;
    bool killed = WIFSIGNALED(child->status);

    while (end > child->said && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    for (line = end; line > child->said && line[-1] != '\n';)
        line--;
    return dfp_format("%s %d%s%.*s", killed ? "was ended by signal" : "ended with status",
                      killed ? WTERMSIG(child->status) : WEXITSTATUS(child->status), line < end ? ": " : "",
                      (int)(end - line), line);
}
