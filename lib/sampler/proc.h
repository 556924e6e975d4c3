/* What /proc and /sys say of processes and of the machine. */
#pragma once

#include "base/array.h"
#include "wire/request.h"

/* Reads the start of a small file as text, and gives its length or -errno. The text is "" on failure. */
int dfp_proc_read(char *text, size_t room, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));
/* The number that a file such as a sysctl holds. */
long dfp_proc_number(const char *path, long otherwise);

struct dfp_proc_stat {
    char name[16];
    bool exiting; /* its first thread is, or has */
    pid_t parent;
    uint32_t threads;     /* with a first thread that has exited */
    uint64_t stack_start; /* moves at an exec; 0 when hidden */
    struct dfp_usage usage;
};

/* False when the process is gone. */
bool dfp_proc_stat(pid_t pid, struct dfp_proc_stat *stat);
bool dfp_proc_is_running(pid_t pid);
/* Of the process or thread that was made last. */
pid_t dfp_proc_newest_pid(void);

/* Since boot, over all CPUs. Stolen time is among the busy time. */
struct dfp_machine_time {
    uint64_t busy_ns, stolen_ns;
};

struct dfp_machine_time dfp_proc_machine_time(void);

/* Replaces *tids; 0 or -errno. */
int dfp_proc_threads(pid_t pid, dfp_u32_array *tids);
bool dfp_proc_thread_name(pid_t pid, pid_t tid, char name[16]);
/* The arguments as a shell would take them, in a new string; NULL when there are none to read. */
char *dfp_proc_command(pid_t pid);
char *dfp_quote_command(const char *const *words, size_t count);
bool dfp_proc_descends_from(pid_t pid, pid_t ancestor);
/* Turns the numbers that a thread has in another pid namespace into ours. */
bool dfp_proc_translate(uint64_t pid_namespace, pid_t *pid, pid_t *tid);

/* Appends the CPUs of a list such as "0,2-3"; false when it is not one. */
bool dfp_parse_cpus(const char *list, dfp_u32_array *cpus);
