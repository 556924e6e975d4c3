/* Runs a command under a 1000 Hz perf timer that nobody reads.
 *
 *     floor COMMAND...          a bare timer: the least that any sampler can cost
 *     floor --copy COMMAND...   the kernel also copies registers and stack, as any unwinder outside it needs
 */
#include <linux/perf_event.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 32768, RING_BYTES = 2 << 20, GENERAL_REGISTERS = 0xff01ff };

/* A ring that is mapped read-only is overwritten, and so never fills. */
static bool open_copying(struct perf_event_attr attr)
{
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = GENERAL_REGISTERS;
    attr.sample_stack_user = STACK_BYTES;
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, 0);
        if (mmap(NULL, (size_t)getpagesize() + RING_BYTES, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = 1003009,
                                   .inherit = 1,
                                   .exclude_kernel = geteuid() != 0,
                                   .exclude_hv = 1};
    bool copies = argc > 1 && !strcmp(argv[1], "--copy");
    char **command = argv + 1 + copies;
    pid_t child;
    int status;

    if (*command && (copies ? open_copying(attr) : syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0) &&
        posix_spawnp(&child, *command, NULL, NULL, command, environ) == 0 && waitpid(child, &status, 0) > 0)
        return status != 0;
    perror("floor [--copy] COMMAND...");
    return 127;
}
