#include "record/child.h"

#include "base/memory.h"
#include "wire/launch.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

char *dfp_find_program(const char *name)
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    struct stat status;

    for (size_t len;; folders += len + 1) {
        len = strcspn(folders, ":");
        char *path = dfp_format("%.*s%s%s", (int)len, folders, len ? "/" : "", name);
        char *whole = access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                          ? realpath(path, NULL)
                          : NULL;
        free(path);
        if (whole || !folders[len])
            return whole;
    }
}

/* Keeps what the variable held. */
static void extend_variable(const char *name, const char *addition)
{
    const char *old = getenv(name);
    char *value = dfp_format("%s%s%s", old ? old : "", old && *old ? ":" : "", addition);

    setenv(name, value, true);
    free(value);
}

/* A space ends a path in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
static void preload(char *library)
{
    if (strchr(library, ' ')) {
        char *slash = strrchr(library, '/');
        *slash = 0;
        extend_variable("LD_LIBRARY_PATH", library);
        library = slash + 1;
    }
    extend_variable("LD_PRELOAD", library);
}

static void prepare_environment(const struct dfp_command *command, const struct dfp_reply *capture)
{
    const struct dfp_control *control = dfp_control_attach(capture->address);
    char library[PATH_MAX];

    if (control)
        putenv(dfp_format("%s", control->variable));
    dfp_each (variable, &command->variables)
        putenv((char *)*variable);
    if ((capture->by_timer || command->preload) && dfp_find_installed("lib/libdfprof-preload.so", library)) {
        preload(library);
        /* AddressSanitizer wants to be first, to intercept malloc, and ours intercepts nothing. */
        extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    }
}

static _Noreturn void await_release(const struct dfp_command *command, int socket)
{
    static struct dfp_reply capture;

    if (recv(socket, &capture, sizeof capture, 0) != sizeof capture)
        _exit(125);
    prepare_environment(command, &capture);
    if (capture.reads_stacks) /* for Yama, which lets only ancestors read a process's memory */
        prctl(PR_SET_PTRACER, capture.collector_pid, 0, 0, 0);
    if (command->stdout_is_taken)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    sigaction(SIGCHLD, &command->on_child, NULL);
    sigprocmask(SIG_SETMASK, &command->signal_mask, NULL);
    execvp(command->words[0], (char *const *)command->words);
    send(socket, &(int){errno}, sizeof(int), MSG_NOSIGNAL);
    _exit(127);
}

int dfp_child_fork(const struct dfp_command *command, struct dfp_child *child)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *child = (struct dfp_child){fork(), ends[0]};
    int rc = child->pid < 0 ? -errno : 0;
    if (child->pid <= 0)
        close(ends[0]);
    if (child->pid == 0)
        await_release(command, ends[1]);
    close(ends[1]);
    return rc;
}

int dfp_child_release(struct dfp_child *child, const struct dfp_reply *capture)
{
    int error = 0;

    if (capture && send(child->socket, capture, sizeof *capture, MSG_NOSIGNAL) > 0)
        recv(child->socket, &error, sizeof error, 0);
    close(child->socket);
    return -error;
}
