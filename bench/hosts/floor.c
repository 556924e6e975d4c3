/* Runs a command under a bare 1000 Hz perf timer that nobody reads: the least that any sampler can cost. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = 1003009,
                                   .inherit = 1,
                                   .exclude_kernel = geteuid() != 0,
                                   .exclude_hv = 1};

    /* The command keeps the descriptor, and so the event. */
    if (argc > 1 && syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0)
        execvp(argv[1], argv + 1);
    perror("floor COMMAND...");
    return 127;
}
