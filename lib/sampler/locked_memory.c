#include "sampler/locked_memory.h"

#include "base/memory.h"
#include "base/text.h"
#include "sampler/access.h"
#include "sampler/proc.h"
#include "sampler/x86_64.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PER_CPU_PATH "/proc/sys/kernel/perf_event_mlock_kb"

static size_t limit_bytes(rlim_t limit)
{
    return limit == RLIM_INFINITY ? SIZE_MAX : (size_t)limit;
}

/* The capability counts only in the first user namespace, which alone maps every user. */
static bool may_lock_freely(pid_t pid)
{
    char users[128];

    dfp_proc_read(users, sizeof users, "/proc/%d/uid_map", pid);
    return dfp_proc_status(pid, "CapEff", 16) >> CAP_IPC_LOCK & 1 &&
           (!*users || strstr(users, " 4294967295"));
}

static size_t user_account_bytes(int cpus_name)
{
    return (size_t)dfp_proc_number(PER_CPU_PATH, 0) * 1024 * (size_t)DFP_MAX(sysconf(cpus_name), 1);
}

/* Each rank of an MPI job has a collector, and they all start at once. */
static size_t ranks_on_this_machine(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                            "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE",
                                            "SLURM_STEP_TASKS_PER_NODE"};

    for (size_t i = 0; i < DFP_COUNT(variables); i++) {
        const char *text = getenv(variables[i]);
        long ranks = text ? strtol(text, NULL, 10) : 0;
        if (ranks > 0)
            return (size_t)ranks;
    }
    return 1;
}

struct dfp_lock_limits dfp_lock_limits_for(pid_t host)
{
    struct rlimit own = {0}, hosts;

    getrlimit(RLIMIT_MEMLOCK, &own);
    if (prlimit(host, RLIMIT_MEMLOCK, NULL, &hosts) < 0)
        hosts = own;
    own.rlim_cur = own.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &own);
    bool unlimited = may_lock_freely(getpid()) || dfp_proc_number(DFP_PARANOID_PATH, 0) < 0;
    /* A host of another user has another account, and one with no allowance has none to lose. */
    bool apart = !hosts.rlim_cur || may_lock_freely(host) || dfp_proc_status(host, "Uid", 10) != getuid();
    return (struct dfp_lock_limits){.own_bytes = unlimited ? SIZE_MAX : limit_bytes(own.rlim_cur),
                                    .host_bytes = apart ? SIZE_MAX : limit_bytes(hosts.rlim_cur),
                                    .user_bytes =
                                        user_account_bytes(_SC_NPROCESSORS_ONLN) / ranks_on_this_machine()};
}

size_t dfp_lock_budget(const struct dfp_lock_limits *limits, size_t ample_bytes, bool has_io_uring)
{
    if (limits->own_bytes == SIZE_MAX)
        return SIZE_MAX;
    if (limits->host_bytes == SIZE_MAX)
        return limits->own_bytes + limits->user_bytes;
    return has_io_uring
               ? limits->own_bytes
               : DFP_MAX(limits->own_bytes, DFP_MIN(ample_bytes, limits->own_bytes + limits->user_bytes));
}

/* ---- Signs of io_uring ---- */

static bool has_io_uring_open(pid_t pid)
{
    char *path = dfp_format("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    bool found = false;

    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        char target[32] = "";
        found = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                !strcmp(target, "anon_inode:[io_uring]");
    }
    if (folder)
        closedir(folder);
    free(path);
    return found;
}

static bool mentions_io_uring(const char *path)
{
    enum { OVERLAP = 8 };
    char block[OVERLAP + 65536] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool found = false;

    for (ssize_t len; fd >= 0 && !found && (len = read(fd, block + OVERLAP, sizeof block - OVERLAP)) > 0;) {
        found = memmem(block, OVERLAP + (size_t)len, "io_uring", 8) ||
                memmem(block, OVERLAP + (size_t)len, "liburing", 8);
        memmove(block, block + len, OVERLAP);
    }
    if (fd >= 0)
        close(fd);
    return found;
}

bool dfp_may_use_io_uring(pid_t pid, const char *program)
{
    if (!pid)
        return program && mentions_io_uring(program);

    char *maps = dfp_format("/proc/%d/maps", pid), *exe = dfp_format("/proc/%d/exe", pid);
    bool may = has_io_uring_open(pid) || mentions_io_uring(maps) || mentions_io_uring(exe);
    free(maps);
    free(exe);
    return may;
}

/* ---- Placeholders ---- */

/* The mapping keeps its event alive. */
static bool add_placeholder(dfp_placeholders *held, size_t bytes)
{
    struct perf_event_attr attr = dfp_perf_idle_attr();
    int fd = dfp_perf_event_open(&attr, 0, -1);

    if (fd < 0)
        return false;
    void *start = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (start != MAP_FAILED)
        dfp_push(held, (struct dfp_placeholder){start, bytes});
    return start != MAP_FAILED;
}

/* A ring is a header page and a power of two of pages, or none. */
static void add_placeholders(dfp_placeholders *held, size_t most_bytes)
{
    for (size_t pages = 1024;; pages /= 2) {
        size_t bytes = (pages + 1) * DFP_PAGE_BYTES;
        while (bytes <= most_bytes && add_placeholder(held, bytes))
            most_bytes -= bytes;
        if (!pages)
            return;
    }
}

/* With no room in our own account, the kernel refuses a ring exactly when the user's account is full. */
void dfp_user_account_hold(dfp_placeholders *held, size_t left_bytes)
{
    dfp_placeholders left = {0};
    struct rlimit own = {0};

    getrlimit(RLIMIT_MEMLOCK, &own);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, own.rlim_max});
    add_placeholders(&left, left_bytes);
    add_placeholders(held, user_account_bytes(_SC_NPROCESSORS_CONF));
    dfp_user_account_release(&left);
    setrlimit(RLIMIT_MEMLOCK, &own);
}

void dfp_user_account_release(dfp_placeholders *held)
{
    dfp_each (placeholder, held)
        munmap(placeholder->start, placeholder->bytes);
    dfp_array_free(held);
}

size_t dfp_own_account_bytes(void)
{
    return (size_t)dfp_proc_status(getpid(), "VmPin", 10) * 1024;
}

int dfp_no_locked_memory(int code, bool has_io_uring, struct dfp_error *err)
{
    struct rlimit locked = {0};

    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (has_io_uring)
        return dfp_fail(
            err, code, "raise 'ulimit -l'",
            "perf's rings do not fit the locked-memory limit (%s) without taking what the program's "
            "io_uring needs",
            dfp_size_text(locked.rlim_cur).text);
    return dfp_fail(
        err, code, "raise 'ulimit -l', or end other recordings",
        "perf's rings do not fit the locked-memory limit (%s, with %ld KB a CPU shared by all of this "
        "user's recordings)",
        locked.rlim_cur == RLIM_INFINITY ? "unlimited" : dfp_size_text(locked.rlim_cur).text,
        dfp_proc_number(PER_CPU_PATH, 0));
}
