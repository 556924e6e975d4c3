/* What /proc and /sys say of processes and of the machine. */
#pragma once

#include "base/array.h"
#include "wire/request.h"

/* Reads the start of a small file as text, and gives its length or -errno. The text is "" on failure. */
int dfp_proc_read(char *text, size_t room, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));
/* The number that a file such as a sysctl holds. */
long dfp_proc_number(const char *path, long otherwise);

/* The first number of a field in /proc/PID/status; 0 when there is none. */
uint64_t dfp_proc_status(pid_t pid, const char *field, int base);
/* What the process's time namespace adds to the kernel's CLOCK_MONOTONIC. */
int64_t dfp_proc_monotonic_offset_ns(pid_t pid);

struct dfp_proc_stat {
    char name[16];
    bool exiting;     /* its first thread is, or has */
    bool only_forked; /* it has run no program since its fork */
    pid_t parent;
    uint32_t threads;     /* with a first thread that has exited */
    uint64_t stack_start; /* moves at an exec; 0 when hidden */
    struct dfp_usage usage;
};

/* False when the process is gone. */
bool dfp_proc_stat(pid_t pid, struct dfp_proc_stat *stat);
bool dfp_proc_is_running(pid_t pid);
bool dfp_proc_thread_is_running(pid_t pid, pid_t tid);
/* Of the process or thread that was made last. */
pid_t dfp_proc_newest_pid(void);

/* Since boot, over all CPUs. Stolen time is among the busy time. */
struct dfp_machine_time {
    uint64_t busy_ns, stolen_ns;
};

struct dfp_machine_time dfp_proc_machine_time(void);

/* Once a process's first thread has exited, /proc shows its memory only under the number of another. This
 * gives one that works, or `pid`. */
pid_t dfp_proc_running_thread(pid_t pid);
/* Both replace the array; 0 or -errno. */
int dfp_proc_processes(dfp_u32_array *pids);
int dfp_proc_threads(pid_t pid, dfp_u32_array *tids);
bool dfp_proc_thread_name(pid_t pid, pid_t tid, char name[16]);
/* The arguments as a shell would take them, or the title that the program has set, in a new string; NULL when
 * there are none to read. */
char *dfp_proc_command(pid_t pid);
char *dfp_quote_command(const char *const *words, size_t count);
bool dfp_proc_descends_from(pid_t pid, pid_t ancestor);
/* A thread's number in its own pid namespace, and whether that is inside ours; 0 when it is gone. */
pid_t dfp_proc_inner_tid(pid_t pid, pid_t tid, bool *is_nested);
/* Turns the numbers that a thread has in another pid namespace into ours. */
bool dfp_proc_translate(uint64_t pid_namespace, pid_t *pid, pid_t *tid);
