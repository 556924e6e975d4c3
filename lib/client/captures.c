/* Starting and ending captures: by a call, by variables at start-up, and at exit. */
#include "client/thread.h"
#include "wire/launch.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000 };

/* Each collector counts its outputs from 1. */
struct output {
    uint64_t token;
    uint32_t id;
};

/* All under the lock. The messages are too large for a small stack. */
static struct dfp_request request;
static struct dfp_reply reply;
static struct dfp_keeper keeper;
static struct output started; /* df_start's */
static struct profile {
    df_scope operation;
    struct output output;
} profiles[DFP_OUTPUT_LIMIT];
static bool waits_at_exit;
static struct stat first_stderr;

/* ---- Telling ---- */

/* A host that has closed stderr may since have got its number for a file of data, or a client's socket. */
static bool has_first_stderr(void)
{
    struct stat now;

    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

/* A closed pipe on stderr must not kill the host. */
static void print(const char *prefix, const char *lines)
{
    sigset_t pipe_signal, mask, pending;

    if (!has_first_stderr())
        return;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    sigaddset(&pipe_signal, SIGXFSZ);
    sigpending(&pending);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &mask);
    for (int len; *lines; lines += len + (lines[len] == '\n')) {
        len = (int)strcspn(lines, "\n");
        if (dprintf(STDERR_FILENO, "dfprof: %s%.*s\n", prefix, len, lines) < 0 &&
            !sigismember(&pending, SIGPIPE))
            sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* Ends a call that holds the lock. */
static int conclude(int rc)
{
    struct dfp_thread_state *t = rc < 0 ? dfp_thread_state() : NULL;

    if (t)
        memcpy(t->error, reply.message, sizeof t->error);
    dfp_unlock();
    return rc;
}

const char *dfp_last_error(void)
{
    return dfp_self ? dfp_self->error : "";
}

/* ---- Requests ---- */

static void prepare(enum dfp_request_type type)
{
    memset(&request, 0, sizeof request);
    request.type = type;
    request.exit_status = -1;
}

static void add_usage(void)
{
    request.usage = (struct dfp_usage){0};
    dfp_usage_add(&request.usage, RUSAGE_SELF);
    dfp_usage_add(&request.usage, RUSAGE_CHILDREN);
}

static int ask(void)
{
    add_usage();
    return dfp_request_send(dfp_rendezvous.capture.token, &request, &reply,
                            &dfp_member.shared.control->heartbeat, PATIENCE_MS);
}

static int start_capture(void)
{
    static bool has_warned;

    add_usage();
    if (dfp_launch(NULL, &request, &reply, &keeper) < 0)
        return reply.code;
    if (*reply.message && !has_warned)
        print("", reply.message);
    has_warned |= *reply.message != '\0';

    int rc = dfp_join(reply.address);
    if (rc == 0)
        return 0;
    prepare(DFP_REQUEST_ABANDON);
    dfp_request_send(reply.address.token, &request, &reply, NULL, PATIENCE_MS);
    return dfp_reply_fail(&reply, rc, "cannot map the collector's shared memory: %s; check 'ulimit -v'",
                          strerror(-rc));
}

static int open_output(enum dfp_origin origin)
{
    request.origin = origin;
    request.rank = dfp_mpi_rank();
    snprintf(request.program, sizeof request.program, "%s", program_invocation_short_name);
    if (!getcwd(request.directory, sizeof request.directory))
        request.directory[0] = '\0';

    int rc = !request.new_rank && dfp_in_capture() ? ask() : -EPIPE;
    rc = rc == -EPIPE ? start_capture() : rc;
    waits_at_exit |= rc == 0;
    return rc;
}

static struct output opened_output(void)
{
    return (struct output){dfp_rendezvous.capture.token, reply.output};
}

static int close_output(struct output output)
{
    if (!dfp_member.shared.control || output.token != dfp_rendezvous.capture.token)
        return dfp_reply_fail(&reply, -EPIPE, DFP_COLLECTOR_GONE);
    prepare(DFP_REQUEST_CLOSE);
    request.output = output.id;
    int rc = ask();
    if (rc == -EPIPE || (rc != -ETIMEDOUT && reply.capture_ended)) {
        dfp_part();
        dfp_keeper_reap(&keeper);
    }
    return rc;
}

/* ---- The calls ---- */

static int copy_path(char to[PATH_MAX], const char *path)
{
    if (path && snprintf(to, PATH_MAX, "%s", path) >= PATH_MAX)
        return dfp_reply_fail(&reply, -ENAMETOOLONG, "an output path is longer than %d bytes", PATH_MAX - 1);
    return 0;
}

static int read_options(const struct df_options *given)
{
    struct df_options options = {0};

    prepare(DFP_REQUEST_OPEN);
    if (!given || given->size < offsetof(struct df_options, report_path))
        return dfp_reply_fail(&reply, -EINVAL,
                              "the options are missing or too small; start from DF_OPTIONS_INIT");
    for (size_t at = sizeof options; at < given->size; at++)
        if (given->size > 4096 || ((const char *)given)[at])
            return dfp_reply_fail(&reply, -E2BIG,
                                  "the options set a field that dfprof " DFP_VERSION
                                  " does not know; start from DF_OPTIONS_INIT, or upgrade dfprof");
    memcpy(&options, given, given->size < sizeof options ? given->size & ~(size_t)3 : sizeof options);

    if (options.flags & ~(DF_MARKERS_ONLY | DF_WAITS))
        return dfp_reply_fail(&reply, -EINVAL, "unknown flags %#x; use DF_MARKERS_ONLY and DF_WAITS",
                              options.flags);
    if (options.sample_hz > DFP_MAX_HZ)
        return dfp_reply_fail(&reply, -EINVAL,
                              "a sample_hz of %u is out of range; use 1 to %d, such as 100 or 1000",
                              options.sample_hz, DFP_MAX_HZ);
    request.sample_hz = options.sample_hz;
    request.flags = options.flags;
    if (copy_path(request.artifact_path, options.artifact_path) ||
        copy_path(request.report_path, options.report_path))
        return reply.code;
    if (!*request.artifact_path && !*request.report_path)
        return dfp_reply_fail(&reply, -EINVAL, "the options name no file; set artifact_path or report_path");
    return 0;
}

int dfp_start(const struct df_options *options)
{
    dfp_lock();
    int rc = read_options(options);
    if (rc == 0 && started.id)
        rc = dfp_reply_fail(&reply, -EBUSY, "df_start was called twice; call df_stop first");
    if (rc == 0 && (rc = open_output(DFP_FROM_START)) == 0)
        started = opened_output();
    return conclude(rc);
}

int dfp_stop(void)
{
    dfp_lock();
    struct output output = started;
    started.id = 0;
    return conclude(output.id
                        ? close_output(output)
                        : dfp_reply_fail(&reply, -EINVAL, "this process has no df_start for df_stop to end"));
}

static struct profile *find_profile(df_scope operation)
{
    for (struct profile *profile = profiles; profile < profiles + DFP_OUTPUT_LIMIT; profile++)
        if (profile->operation == operation)
            return profile;
    return NULL;
}

static int begin_profile(const char *name, df_scope *operation, void *site)
{
    struct profile *profile = find_profile(0);

    if (!profile)
        return dfp_reply_fail(&reply, -EMFILE, "%d profiles are open already; end one first",
                              DFP_OUTPUT_LIMIT);
    if (open_output(DFP_FROM_PROFILE) < 0)
        return reply.code;
    struct output output = opened_output();
    *operation = dfp_begin(DFP_RECORD_BEGIN, 0, name, DF_SCOPE_ALL_THREADS | (uint64_t)output.id << 32, site);
    *profile = (struct profile){*operation, output};
    if (*operation)
        return 0;
    close_output(output);
    return dfp_reply_fail(&reply, -ENOMEM, "there is no memory for this thread's markers");
}

int dfp_profile_begin(const char *name, const struct df_options *options, df_scope *operation, void *site)
{
    dfp_lock();
    if (!operation)
        return conclude(dfp_reply_fail(&reply, -EINVAL, "df_profile_begin needs a place for the operation"));
    *operation = 0;
    int rc = read_options(options);
    return conclude(rc < 0 ? rc : begin_profile(name, operation, site));
}

int dfp_profile_end(df_scope operation)
{
    if (!operation)
        return 0;
    dfp_end(operation); /* before the lock, whose wait is not the operation's time */
    dfp_lock();
    struct profile *profile = find_profile(operation);
    if (!profile)
        return conclude(dfp_reply_fail(&reply, -EINVAL,
                                       "the handle is not that of a df_profile_begin in this "
                                       "process, or its profile has ended"));
    profile->operation = 0;
    return conclude(close_output(profile->output));
}

/* ---- Start-up, fork and exit ---- */

/* The old list stays as it is, for any thread that is reading it. setenv would not do: bash has its own. */
static void export_address(struct dfp_address address)
{
    static char entry[DFP_ADDRESS_TEXT_BYTES], **list;
    size_t count = 0, kept = 0;

    while (environ && environ[count])
        count++;
    if (!(list = calloc(count + 2, sizeof *list)))
        return;
    dfp_address_print(entry, address);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], entry, sizeof DFP_CAPTURE_VARIABLE) != 0)
            list[kept++] = environ[i];
    list[kept] = entry;
    environ = list;
}

static bool is_set(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *value;
}

static void start_by_variables(bool preloaded)
{
    static bool has_looked, has_started, new_rank;
    bool wanted = preloaded || is_set("DFPROF_OUTPUT") || is_set("DFPROF_REPORT");
    struct dfp_address address;

    if (!has_looked) {
        has_looked = true;
        bool inside =
            dfp_address_parse(secure_getenv(DFP_CAPTURE_VARIABLE), &address) || dfp_shared_discover(&address);
        new_rank = inside && (wanted || is_set("LD_PRELOAD")) && dfp_mpi_rank() >= 0 &&
                   dfp_mpi_rank() != address.rank;
        /* Even when that capture is over: a new one would overwrite its file. */
        has_started = inside && !new_rank;
        if (inside && dfp_join(address) == 0)
            waits_at_exit = dfp_member.shared.control->root_pid == getpid();
    }
    if (has_started || !wanted)
        return;
    has_started = true;
    prepare(DFP_REQUEST_OPEN);
    request.new_rank = new_rank;
    if (open_output(DFP_FROM_VARIABLES) == 0) {
        export_address(dfp_rendezvous.capture);
    } else {
        print("not profiling: ", reply.message);
        export_address(
            (struct dfp_address){.segment = -1, .rank = dfp_mpi_rank()}); /* or each child would say so too */
    }
}

static void on_fork(void)
{
    int saved_errno = errno;

    started.id = 0;
    waits_at_exit = false;
    keeper = (struct dfp_keeper){0};
    for (struct profile *profile = profiles; profile < profiles + DFP_OUTPUT_LIMIT; profile++)
        profile->operation = 0;
    dfp_membership_forked();
    errno = saved_errno;
}

static void initialise(void)
{
    int saved_errno = errno;

    fstat(STDERR_FILENO, &first_stderr);
    errno = saved_errno;
    dfp_threads_init();
    pthread_atfork(NULL, NULL, on_fork);
}

void dfp_lead(bool preloaded)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, initialise);
    if (getauxval(AT_SECURE))
        return;
    dfp_lock();
    start_by_variables(preloaded);
    dfp_unlock();
}

/* After a statically linked program's own destructors. */
__attribute__((destructor(101))) static void finish_at_exit(void)
{
    if (!waits_at_exit || dfp_holds_lock())
        return;
    dfp_lock();
    if (dfp_gate() >= DFP_GATE_FIRST_CAPTURE && !dfp_member.shared.control->ended) {
        prepare(DFP_REQUEST_LEAVE);
        if (ask() < 0)
            print("", reply.message);
    }
    dfp_unlock();
}
