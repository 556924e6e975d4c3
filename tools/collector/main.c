/* dfprof-collector: started by libdfprof or `dfprof record`, with settings as its arguments. */
#include "collector/loop.h"
#include "collector/priority.h"
#include "wire/request.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The host's limits and placement were chosen for the host. Every signal is still blocked, as it was for the
 * exec. */
static void leave_the_hosts_habits(void)
{
    struct rlimit limit;
    cpu_set_t all[16];

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getrlimit(RLIMIT_CPU, &limit) == 0)
        setrlimit(RLIMIT_CPU, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
    dfp_ask_for_prompt_turns();
    signal(SIGCHLD, SIG_DFL);
}

/* A new pid namespace may still have its parent's /proc. Whoever could make the one can mount the other. */
static void mount_own_proc_if_needed(void)
{
    char own[16] = "";

    if (readlink("/proc/self", own, sizeof own - 1) > 0 && strtol(own, NULL, 10) == getpid())
        return;
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0)
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

int main(int argc, char **argv)
{
    struct stat first_request;

    if (fstat(DFP_FIRST_REQUEST_FD, &first_request) < 0 || !S_ISSOCK(first_request.st_mode)) {
        fputs("dfprof-collector " DFP_VERSION
              " is started by libdfprof and by 'dfprof record'; see man 7 dfprof\n",
              stderr);
        return 2;
    }
    for (int i = 1; i < argc; i++)
        putenv(argv[i]);
    leave_the_hosts_habits();
    mount_own_proc_if_needed();
    dfp_collect(DFP_FIRST_REQUEST_FD);
    return 0;
}
