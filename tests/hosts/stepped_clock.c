/* Preloaded into a collector, it moves the wall clock by the seconds that the link $STEP_FILE names, and with
 * $STEP_SUSPENDS the boot clock too, as a suspend does. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    char seconds[32] = "";

    /* A link's target is replaced at once, and takes one call to read. */
    if ((clock == CLOCK_REALTIME || (clock == CLOCK_BOOTTIME && getenv("STEP_SUSPENDS"))) &&
        readlink(getenv("STEP_FILE"), seconds, sizeof seconds - 1) < 0)
        seconds[0] = 0;
    int rc = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += atol(seconds);
    return rc;
}
