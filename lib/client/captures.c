#include "client/captures.h"

#include "client/mailbox.h"
#include "client/markers.h"
#include "client/membership.h"
#include "wire/discovery.h"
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

/* Each collector counts its outputs from 1. */
struct output {
    uint64_t token;
    uint32_t id;
};

/* What this very process has started. A child starts afresh. */
static struct owned {
    uint32_t forks; /* as dfp_member had it */
    bool waits_at_exit;
    struct dfp_keeper keeper;
    struct output started; /* df_start's */
    struct profile {
        df_scope operation;
        struct output output;
    } profiles[DFP_OUTPUT_LIMIT];
} own;

/* All under the lock. The messages are too large for a small stack. */
static struct dfp_request request;
static struct dfp_reply reply;
static struct stat first_stderr;

static void lock(void)
{
    dfp_notice_fork();
    dfp_lock();
    if (own.forks != dfp_member.forks)
        own = (struct owned){.forks = dfp_member.forks};
}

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

/* The thread must have been cleared. */
static int send_request(void)
{
    add_usage();
    return dfp_request_send(dfp_rendezvous.capture.token, &request, &reply,
                            dfp_deadline(DFP_PATIENCE_MS, &dfp_member.control->progress));
}

/* Words the code of a question. */
static int explain(int rc, const char *otherwise)
{
    if (rc == -EPIPE || rc == -ETIMEDOUT)
        return dfp_reply_fail(&reply, rc, rc == -EPIPE ? DFP_COLLECTOR_GONE : DFP_COLLECTOR_STALLED);
    return rc < 0 ? dfp_reply_fail(&reply, rc, "%s: %s", otherwise, strerror(-rc)) : 0;
}

static int start_capture(void)
{
    static bool has_warned;

    add_usage();
    if (dfp_launch(NULL, &request, &reply, &own.keeper) < 0)
        return reply.code;
    if (*reply.message && !has_warned)
        print("", reply.message);
    has_warned |= *reply.message != '\0';

    int rc = dfp_join(reply.address);
    if (rc == 0)
        return 0;
    prepare(DFP_REQUEST_ABANDON);
    dfp_request_send(reply.address.token, &request, &reply, dfp_deadline(DFP_PATIENCE_MS, NULL));
    dfp_keeper_reap(&own.keeper);
    return dfp_reply_fail(&reply, rc, "cannot map the collector's shared memory: %s; check 'ulimit -v'",
                          strerror(-rc));
}

static void describe_sender(enum dfp_origin origin)
{
    request.origin = origin;
    request.rank = dfp_mpi_rank();
    snprintf(request.program, sizeof request.program, "%s", program_invocation_short_name);
    if (!getcwd(request.directory, sizeof request.directory))
        request.directory[0] = '\0';
}

/* -EPIPE when the capture has ended meanwhile. */
static int open_in_running_capture(enum dfp_origin origin)
{
    int rc = dfp_ask(DFP_ASK_CLEARANCE, 0, DFP_PATIENCE_MS);

    if (rc == -EPERM)
        return dfp_reply_fail(
            &reply, rc,
            "this thread has a seccomp filter that might kill it for starting a profile; start "
            "it first, or see DFPROF_TRUST_SECCOMP in man 7 dfprof");
    if (rc < 0)
        return explain(rc, "dfprof-collector refused");
    describe_sender(origin);
    if ((rc = send_request()) == -EPIPE && dfp_in_capture())
        return dfp_reply_fail(
            &reply, -ENETUNREACH,
            "dfprof-collector is out of reach; start the profile before changing the network "
            "namespace");
    return rc;
}

static int open_output(enum dfp_origin origin)
{
    int rc = !request.new_rank && dfp_in_capture() ? open_in_running_capture(origin) : -EPIPE;

    if (rc == -EPIPE) {
        describe_sender(origin);
        rc = start_capture();
    }
    own.waits_at_exit |= rc == 0;
    return rc;
}

/* With no answer from the collector, its last look at the process that started the capture has to do. */
static bool is_unconfined(int clearance)
{
    const struct dfp_control *control = dfp_member.control;

    return clearance == 0 ||
           (clearance != -EPERM && control->root_pid == dfp_member.pid && !control->root_is_confined);
}

/* Sends a request that ends outputs. The mailbox serves where the socket cannot: under a seccomp filter, with
 * no descriptor left, or in another network namespace. It brings back only a code. */
static int end_outputs(enum dfp_question_type question, int clearance)
{
    reply.collector_pid = 0; /* every reply has it */
    int rc = clearance == 0 ? send_request() : 0;

    if (reply.collector_pid || rc == -ETIMEDOUT)
        return rc;
    rc = dfp_ask(question, (int32_t)request.output, clearance == -ETIMEDOUT ? 0 : DFP_PATIENCE_MS);
    return explain(rc, "the profile could not be finished");
}

static struct output opened_output(void)
{
    return (struct output){dfp_rendezvous.capture.token, reply.output};
}

static int close_output(struct output output)
{
    if (!dfp_member.control || output.token != dfp_rendezvous.capture.token)
        return dfp_reply_fail(&reply, -EPIPE, DFP_COLLECTOR_GONE);
    prepare(DFP_REQUEST_CLOSE);
    request.output = output.id;

    int clearance = dfp_ask(DFP_ASK_CLEARANCE, 0, DFP_PATIENCE_MS),
        rc = end_outputs(DFP_ASK_CLOSE, clearance);
    bool cleared = is_unconfined(clearance);
    if (dfp_capture_is_over(dfp_member.control)) {
        dfp_part();
        if (cleared)
            dfp_keeper_reap(&own.keeper);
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
    lock();
    int rc = read_options(options);
    if (rc == 0 && own.started.id)
        rc = dfp_reply_fail(&reply, -EBUSY, "df_start was called twice; call df_stop first");
    if (rc == 0 && (rc = open_output(DFP_FROM_START)) == 0)
        own.started = opened_output();
    return conclude(rc);
}

int dfp_stop(void)
{
    lock();
    struct output output = own.started;
    own.started.id = 0;
    return conclude(output.id
                        ? close_output(output)
                        : dfp_reply_fail(&reply, -EINVAL, "this process has no df_start for df_stop to end"));
}

static struct profile *find_profile(df_scope operation)
{
    for (struct profile *profile = own.profiles; profile < own.profiles + DFP_OUTPUT_LIMIT; profile++)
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
    lock();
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
    lock();
    struct profile *profile = find_profile(operation);
    if (!profile)
        return conclude(dfp_reply_fail(&reply, -EINVAL,
                                       "the handle is not that of a df_profile_begin in this "
                                       "process, or its profile has ended"));
    profile->operation = 0;
    return conclude(close_output(profile->output));
}

/* ---- Start-up and exit ---- */

/* The old list stays as it is, for any thread that is reading it. setenv would not do: bash has its own. */
static void export_variable(const char *variable)
{
    static char entry[DFP_VARIABLE_BYTES], **list;
    size_t count = 0, kept = 0;

    while (environ && environ[count])
        count++;
    if (!(list = calloc(count + 2, sizeof *list)))
        return;
    snprintf(entry, sizeof entry, "%s", variable);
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
    struct dfp_address address = {0};
    char no_capture[DFP_VARIABLE_BYTES];

    if (!has_looked) {
        has_looked = true;
        bool inside = dfp_find_capture(&address);
        new_rank = inside && (wanted || is_set("LD_PRELOAD")) && dfp_mpi_rank() >= 0 &&
                   dfp_mpi_rank() != address.rank;
        /* Even when that capture is over: a new one would overwrite its file. */
        has_started = inside && !new_rank;
        if (inside && address.segment >= 0 && dfp_join(address) == 0)
            own.waits_at_exit = dfp_member.control->root_pid == dfp_member.pid;
    }
    if (has_started || !wanted)
        return;
    has_started = true;
    prepare(DFP_REQUEST_OPEN);
    request.new_rank = new_rank;
    if (open_output(DFP_FROM_VARIABLES) == 0) {
        export_variable(dfp_member.control->variable);
    } else {
        print("not profiling: ", reply.message);
        dfp_variable_print(no_capture, (struct dfp_address){.segment = -1, .rank = dfp_mpi_rank()}, -1, 0);
        export_variable(no_capture); /* or each child would say so too */
    }
}

static void initialise(void)
{
    int saved_errno = errno;

    fstat(STDERR_FILENO, &first_stderr);
    dfp_membership_init();
    errno = saved_errno;
}

void dfp_lead(bool preloaded)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, initialise);
    if (getauxval(AT_SECURE))
        return;
    lock();
    start_by_variables(preloaded);
    dfp_unlock();
}

/* After a statically linked program's own destructors. */
__attribute__((destructor(101))) static void finish_at_exit(void)
{
    if (!own.waits_at_exit || own.forks != dfp_member.forks || !dfp_fork_guard.mask || dfp_holds_lock())
        return;
    lock();
    if (dfp_member.control && !dfp_member.control->ended) {
        int clearance = dfp_ask(DFP_ASK_CLEARANCE, 0, DFP_PATIENCE_MS);
        prepare(DFP_REQUEST_LEAVE);
        if (end_outputs(DFP_ASK_LEAVE, clearance) < 0 && is_unconfined(clearance))
            print("", reply.message);
    }
    dfp_unlock();
}
