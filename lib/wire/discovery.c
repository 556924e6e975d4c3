#include "wire/discovery.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_STATUS "/proc/thread-self/status"

/* Visits the start of each line. stdio would allocate, and make other system calls. */
static bool each_line(const char *path, void (*visit)(const char *line, void *context), void *context)
{
    char block[2048], line[256];
    size_t len = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;

    while (fd >= 0 && (got = read(fd, block, sizeof block)) > 0) {
        for (const char *letter = block; letter < block + got; letter++) {
            if (*letter == '\n') {
                line[len] = '\0';
                visit(line, context);
                len = 0;
            } else if (len < sizeof line - 1) {
                line[len++] = *letter;
            }
        }
    }
    if (fd >= 0)
        close(fd);
    return got == 0;
}

/* ---- Seccomp ---- */

static void read_filter_count(const char *line, void *count)
{
    int number;

    if (sscanf(line, "Seccomp: %d", &number) == 1)
        *(int *)count = number != 0;
    else if (sscanf(line, "Seccomp_filters: %d", &number) == 1 && number)
        *(int *)count = number;
}

int dfp_seccomp_filters(const char *status_path)
{
    int count = 0;
    return each_line(status_path, read_filter_count, &count) ? count : -1;
}

int dfp_allowed_filters(pid_t collector)
{
    const char *trust = secure_getenv("DFPROF_TRUST_SECCOMP");
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/status", collector);
    int count = trust && !strcmp(trust, "1") ? INT_MAX : dfp_seccomp_filters(path);
    return count < 0 ? 0 : count;
}

/* ---- By the variable ---- */

void dfp_variable_print(char text[DFP_VARIABLE_BYTES], struct dfp_address address, int v1_control,
                        int allowed_filters)
{
    snprintf(text, DFP_VARIABLE_BYTES, DFP_CAPTURE_VARIABLE "=%" PRIx64 ":%d:%d:%d:%d", address.token,
             v1_control, address.rank, address.segment, allowed_filters);
}

/* ---- By ancestry, for a program whose environment says nothing ---- */

static void read_parent(const char *line, void *parent)
{
    sscanf(line, "PPid: %d", (pid_t *)parent);
}

/* 0 for this process, 1 for its parent, and so on; INT_MAX for any other. */
static int generations_up_to(pid_t ancestor)
{
    pid_t pid = getpid();

    for (int generations = 0; pid > 0 && generations < 256; generations++) {
        char path[32];
        if (pid == ancestor)
            return generations;
        snprintf(path, sizeof path, "/proc/%d/status", pid);
        pid = 0;
        each_line(path, read_parent, &pid);
    }
    return INT_MAX;
}

struct search {
    struct dfp_address *address;
    int nearest;
};

/* Only a capture of root's, or of this user's, may have this program's markers. */
static void consider_segment(const char *line, void *context)
{
    struct search *search = context;
    int id, collector;
    size_t bytes;
    uid_t creator;

    if (sscanf(line, "%*d %d %*o %zu %d %*d %*u %*u %*u %u", &id, &bytes, &collector, &creator) != 4 ||
        bytes != sizeof(struct dfp_control) ||
        dfp_seccomp_filters(OWN_STATUS) > dfp_allowed_filters(collector) ||
        (creator != 0 && creator != geteuid()))
        return;
    struct dfp_control *control = dfp_shm_attach(id, sizeof *control, SHM_RDONLY);
    if (!control)
        return;
    bool usable = control->version == DFP_WIRE_VERSION && !dfp_capture_is_over(control) &&
                  control->pid_namespace == dfp_pid_namespace();
    int generations = usable ? generations_up_to(control->root_pid) : INT_MAX;
    if (generations < search->nearest) {
        search->nearest = generations;
        *search->address = control->address;
    }
    munmap(control, sizeof *control);
}

bool dfp_find_capture(struct dfp_address *address)
{
    const char *value = secure_getenv(DFP_CAPTURE_VARIABLE);
    struct search search = {address, INT_MAX};
    int allowed_filters, fields = 0;

    address->segment = -1;
    if (value)
        fields = sscanf(value, "%" SCNx64 ":%*d:%d:%d:%d", &address->token, &address->rank, &address->segment,
                        &allowed_filters);
    if (fields < 4) /* also when a client of version 1 has set it */
        each_line("/proc/sysvipc/shm", consider_segment, &search);
    else if (dfp_seccomp_filters(OWN_STATUS) > allowed_filters)
        address->segment = -1;
    return fields >= 2 || search.nearest != INT_MAX;
}

uint64_t dfp_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

int32_t dfp_mpi_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char *text = secure_getenv(names[i]), *end = text;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (end != text && !*end && rank >= 0 && rank <= INT32_MAX)
            return (int32_t)rank;
    }
    return -1;
}
