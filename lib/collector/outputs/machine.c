#include "collector/outputs/machine.h"

#include "sampler/proc.h"
#include "sampler/thread_rings.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *first_set(const char *const *variables)
{
    for (; *variables; variables++)
        if (getenv(*variables) && *getenv(*variables))
            return getenv(*variables);
    return "";
}

/* Not getpwuid, which may ask a server. */
static void describe_user(struct dfp_emitter *e, dfp_outputs outputs)
{
    FILE *users = fopen("/etc/passwd", "re");
    const struct passwd *user = NULL;

    while (users && (user = fgetpwent(users)) && user->pw_uid != geteuid())
        continue;
    if (user)
        dfp_emit_meta(e, outputs, "user", "%s", user->pw_name);
    if (users)
        fclose(users);
}

static void describe_machine(struct dfp_emitter *e, dfp_outputs outputs)
{
    struct utsname system = {0};
    char text[512];

    uname(&system);
    dfp_emit_meta(e, outputs, "host", "%s", system.nodename);
    dfp_emit_meta(e, outputs, "kernel", "%s", system.release);
    dfp_emit_meta(e, outputs, "cpus", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    dfp_proc_read(text, sizeof text, "/proc/loadavg");
    dfp_emit_meta(e, outputs, "load", "%.*s", (int)strcspn(text, " "), text);
    dfp_proc_read(text, sizeof text, "/proc/cpuinfo");
    const char *model = strstr(text, "model name\t: ");
    if (model) {
        model = strchr(model, ':') + 2;
        dfp_emit_meta(e, outputs, "cpu_model", "%.*s", (int)strcspn(model, "\n"), model);
    }
}

/* Open MPI's job numbers repeat, so its random key for the launch is mixed in. It is a secret, hence the
 * hash. */
static void describe_rank(const struct dfp_live_capture *capture, struct dfp_emitter *e, dfp_outputs outputs)
{
    static const char *const job_parts[] = {"PMIX_NAMESPACE",
                                            "OMPI_MCA_ess_base_jobid",
                                            "OMPI_MCA_orte_precondition_transports",
                                            "PMI_JOBID",
                                            "PMI_KVSNAME",
                                            "SLURM_JOB_ID",
                                            "SLURM_STEP_ID"};
    bool by_open_mpi = getenv("OMPI_COMM_WORLD_RANK");
    uint64_t job = 0;

    /* Under mpirun, Slurm's step is that of the daemon on each node, and not the same on all. */
    for (size_t i = 0; i < DFP_COUNT(job_parts) - by_open_mpi; i++)
        if (getenv(job_parts[i]))
            job = dfp_hash_pair(job, dfp_hash_bytes(getenv(job_parts[i]), strlen(getenv(job_parts[i]))));
    dfp_emit_meta(e, outputs, "rank", "%d", capture->rank);
    dfp_emit_meta(e, outputs, "ranks", "%s",
                  first_set((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS",
                                             "SLURM_NTASKS", NULL}));
    if (job)
        dfp_emit_meta(e, outputs, "job", "%016" PRIx64, job);
}

static void describe_sampling(const struct dfp_live_capture *capture, struct dfp_emitter *e,
                              dfp_outputs outputs)
{
    uint32_t wanted = capture->settings.stack_bytes,
             copied = capture->perf ? dfp_perf_room(capture->perf).stack_bytes : wanted;

    dfp_emit_meta(e, outputs, "stack_bytes", "%u", copied);
    if (copied < wanted)
        dfp_emit_meta(e, outputs, "stack_bytes_wanted", "%u", wanted);
    /* A timer's signal comes as a system call returns, so its time goes to the caller. */
    dfp_emit_meta(e, outputs, "kernel_samples", "%s",
                  capture->kernel_samples || !capture->perf ? "yes" : "no");
    if (capture->perf) {
        dfp_emit_meta(e, outputs, "rings", "%s", dfp_perf_has_thread_rings(capture->perf) ? "thread" : "cpu");
        dfp_emit_meta(e, outputs, "ring_bytes", "%zu",
                      dfp_perf_ring_bytes(capture->perf, DFP_CHANNEL_SAMPLES));
    }
}

static void add_custom(const struct dfp_live_capture *capture, struct dfp_emitter *e, dfp_outputs outputs)
{
    char *lines = dfp_format("%s", capture->settings.meta ? capture->settings.meta : "");

    for (char *rest = lines, *value; (value = strsep(&rest, "\n")) && *value;) {
        struct dfp_meta meta = {.key = dfp_emit_text(e, strsep(&value, "=")), .custom = true};
        meta.value = dfp_emit_text(e, value);
        dfp_emit_value(e, DFP_JOB_META, outputs, meta);
    }
    free(lines);
}

void dfp_describe_capture(const struct dfp_live_capture *capture, struct dfp_emitter *e, dfp_outputs outputs)
{
    dfp_emit_meta(e, outputs, "version", DFP_VERSION);
    describe_user(e, outputs);
    describe_machine(e, outputs);
    if (capture->rank >= 0)
        describe_rank(capture, e, outputs);
    if (capture->sampler != DFP_SAMPLER_NONE)
        describe_sampling(capture, e, outputs);
    add_custom(capture, e, outputs);
}
