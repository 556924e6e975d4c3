#include "record/child.h"

#include "base/memory.h"
#include "probes/gate.h"
#include "probes/text_trap.h"
#include "wire/discovery.h"
#include "wire/heap.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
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
static void add_to_variable(const char *name, const char *addition, bool in_front)
{
    const char *old = getenv(name) ? getenv(name) : "";
    char *value = dfp_format("%s%s%s", in_front ? addition : old, *old ? ":" : "", in_front ? old : addition);

    setenv(name, value, true);
    free(value);
}

static void extend_variable(const char *name, const char *addition)
{
    add_to_variable(name, addition, false);
}

/* A space ends a path in LD_PRELOAD, but not in LD_LIBRARY_PATH. AddressSanitizer wants to be first, to
 * intercept malloc, and ours leave that alone or pass it on. The heap's must come before any allocator. */
static void preload(char *library)
{
    if (strchr(library, ' ')) {
        char *slash = strrchr(library, '/');
        *slash = 0;
        extend_variable("LD_LIBRARY_PATH", library);
        library = slash + 1;
    }
    add_to_variable("LD_PRELOAD", library, strstr(library, DFP_HEAP_LIBRARY));
    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
}

static const char *gate_name(const struct dfp_reply *capture, char name[DFP_GATE_NAME_BYTES])
{
    snprintf(name, DFP_GATE_NAME_BYTES, DFP_GATE_NAME_FORMAT, capture->collector_pid,
             (unsigned long long)capture->address.token);
    return name;
}

static void prepare_for_probes(struct dfp_probe_needs needs, const struct dfp_reply *capture)
{
    char library[PATH_MAX], gate[DFP_GATE_NAME_BYTES];

    if (needs.gate && dfp_find_installed("lib/libdfprof-audit.so", library)) {
        setenv(DFP_GATE_VARIABLE, gate_name(capture, gate), true);
        putenv(dfp_format(DFP_GATE_FILTERS_VARIABLE "=%d", dfp_allowed_filters(capture->collector_pid)));
        extend_variable("LD_AUDIT", library);
    }
    if (needs.trap_library && dfp_find_installed("lib/" DFP_TRAP_LIBRARY, library))
        preload(library);
}

static void prepare_environment(const struct dfp_command *command, const struct dfp_reply *capture)
{
    const struct dfp_control *control = dfp_control_attach(capture->address);
    char library[PATH_MAX];

    if (control)
        putenv(dfp_format("%s", control->variable));
    dfp_each (variable, &command->variables)
        putenv((char *)*variable);
    bool with_heap = control && control->heap_distance; /* whose library does the other's work too */
    if ((with_heap || capture->by_timer || command->preload) &&
        dfp_find_installed(with_heap ? "lib/" DFP_HEAP_LIBRARY : "lib/libdfprof-preload.so", library))
        preload(library);
}

static _Noreturn void await_release(const struct dfp_command *command, int socket)
{
    static struct dfp_reply capture;

    if (recv(socket, &capture, sizeof capture, 0) != sizeof capture)
        _exit(125);
    prepare_environment(command, &capture);
    prepare_for_probes(command->probe_needs, &capture);
    if (capture.reads_stacks ||
        command->probe_needs.gate) /* for Yama, which lets only ancestors read a process's memory */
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

/* A static program has no dynamic linker to make it wait at the gate, so it is held at its exec while we do.
 * If we die meanwhile, the kernel lets it go. */
static void hold_at_exec(pid_t pid, const struct dfp_reply *capture)
{
    char gate[DFP_GATE_NAME_BYTES];
    siginfo_t stop = {0};

    while (waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
           stop.si_code == CLD_TRAPPED) {
        int event = stop.si_status >> 8;
        if (event == PTRACE_EVENT_EXEC)
            dfp_wait_at_gate(gate_name(capture, gate));
        if (ptrace(event ? PTRACE_DETACH : PTRACE_CONT, pid, NULL, event ? 0L : (long)stop.si_status) < 0 ||
            event)
            return;
    }
}

int dfp_child_release(const struct dfp_command *command, struct dfp_child *child,
                      const struct dfp_reply *capture)
{
    bool holds = capture && command->probe_needs.stop_at_exec &&
                 ptrace(PTRACE_SEIZE, child->pid, NULL, (long)PTRACE_O_TRACEEXEC) == 0;
    int error = 0;

    if (capture && send(child->socket, capture, sizeof *capture, MSG_NOSIGNAL) > 0) {
        if (holds)
            hold_at_exec(child->pid, capture);
        recv(child->socket, &error, sizeof error, 0);
    }
    close(child->socket);
    return -error;
}
