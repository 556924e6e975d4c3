#include "sampler/proc.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PF_EXITING = 4, PF_FORKNOEXEC = 0x40, COMMAND_BYTES = 4096 };

int dfp_proc_read(char *text, size_t room, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? -1 : read(fd, text, room - 1);
    int rc = len < 0 ? -errno : (int)len;
    if (fd >= 0)
        close(fd);
    text[DFP_MAX(rc, 0)] = '\0';
    return rc;
}

long dfp_proc_number(const char *path, long otherwise)
{
    char text[32];
    return dfp_proc_read(text, sizeof text, "%s", path) > 0 ? strtol(text, NULL, 10) : otherwise;
}

pid_t dfp_proc_newest_pid(void)
{
    char text[128];

    dfp_proc_read(text, sizeof text, "/proc/loadavg");
    const char *last = strrchr(text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

struct dfp_machine_time dfp_proc_machine_time(void)
{
    enum { IDLE = 3, IO_WAIT = 4, STEAL = 7 }; /* columns of /proc/stat */
    struct dfp_machine_time time = {0};
    char text[256] = "", *at = text + strlen("cpu");

    dfp_proc_read(text, sizeof text, "/proc/stat");
    for (int column = 0; column <= STEAL; column++) {
        uint64_t ns = strtoull(at, &at, 10) * (DFP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
        time.busy_ns += column == IDLE || column == IO_WAIT ? 0 : ns;
        time.stolen_ns += column == STEAL ? ns : 0;
    }
    return time;
}

uint64_t dfp_proc_status(pid_t pid, const char *field, int base)
{
    char status[8192], label[32];
    int len = snprintf(label, sizeof label, "\n%s:", field);

    dfp_proc_read(status, sizeof status, "/proc/%d/status", pid);
    const char *line = strstr(status, label);
    return line ? strtoull(line + len, NULL, base) : 0;
}

/* The line is "monotonic SECONDS NANOSECONDS", and only the seconds can be negative. */
int64_t dfp_proc_monotonic_offset_ns(pid_t pid)
{
    char offsets[256], *at;

    dfp_proc_read(offsets, sizeof offsets, "/proc/%d/timens_offsets", pid);
    if (!(at = strchr(offsets, ' ')))
        return 0;
    int64_t seconds = strtoll(at, &at, 10);
    return seconds * (int64_t)DFP_SECOND + strtoll(at, NULL, 10);
}

static bool read_stat(const char *path, struct dfp_proc_stat *stat)
{
    /* By their numbers in proc(5). */
    enum { PPID = 4, FLAGS = 9, UTIME = 14, STIME, CUTIME, CSTIME, THREADS = 20, STARTSTACK = 28 };
    uint64_t fields[STARTSTACK + 1], tick_ns = DFP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    char text[1024];

    dfp_proc_read(text, sizeof text, "%s", path);
    char *name = strchr(text, '('), *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < 4)
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(next - name - 1), name + 1);
    next += 3;
    for (int i = PPID; i <= STARTSTACK; i++)
        fields[i] = strtoull(next, &next, 10);
    stat->exiting = fields[FLAGS] & PF_EXITING;
    stat->only_forked = fields[FLAGS] & PF_FORKNOEXEC;
    stat->parent = (pid_t)fields[PPID];
    stat->threads = (uint32_t)fields[THREADS];
    stat->stack_start = fields[STARTSTACK];
    stat->usage.user_ns = (fields[UTIME] + fields[CUTIME]) * tick_ns;
    stat->usage.system_ns = (fields[STIME] + fields[CSTIME]) * tick_ns;
    return true;
}

bool dfp_proc_stat(pid_t pid, struct dfp_proc_stat *stat)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_stat(path, stat);
}

bool dfp_proc_thread_is_running(pid_t pid, pid_t tid)
{
    struct dfp_proc_stat stat;
    char path[48];

    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, tid);
    return read_stat(path, &stat) && !stat.exiting;
}

bool dfp_proc_is_running(pid_t pid)
{
    struct dfp_proc_stat stat;
    return dfp_proc_stat(pid, &stat) && !(stat.exiting && stat.threads <= 1);
}

static int list_numbers(const char *folder_path, dfp_u32_array *numbers)
{
    DIR *folder = opendir(folder_path);

    numbers->len = 0;
    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] > '0' && entry->d_name[0] <= '9')
            dfp_push(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    return 0;
}

int dfp_proc_processes(dfp_u32_array *pids)
{
    return list_numbers("/proc", pids);
}

int dfp_proc_threads(pid_t pid, dfp_u32_array *tids)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbers(path, tids);
}

pid_t dfp_proc_running_thread(pid_t pid)
{
    dfp_u32_array tids = {0};
    pid_t found = pid;

    if (!dfp_proc_thread_is_running(pid, pid))
        dfp_proc_threads(pid, &tids);
    for (uint32_t i = 0; i < tids.len && found == pid; i++)
        found = dfp_proc_thread_is_running(pid, (pid_t)tids.items[i]) ? (pid_t)tids.items[i] : pid;
    dfp_array_free(&tids);
    return found;
}

bool dfp_proc_thread_name(pid_t pid, pid_t tid, char name[16])
{
    char line[17];
    int len = dfp_proc_read(line, sizeof line, "/proc/%d/task/%d/comm", pid, tid);

    if (len > 0)
        snprintf(name, 16, "%.*s", DFP_MIN(len - 1, 15), line);
    return len > 0;
}

char *dfp_quote_command(const char *const *words, size_t count)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    struct dfp_buffer line = {0};

    for (size_t i = 0; i < count; i++) {
        const char *quote = *words[i] && !words[i][strspn(words[i], plain)] ? "" : "'";
        dfp_buffer_printf(&line, "%s%s", i ? " " : "", quote);
        for (const char *letter = words[i]; *letter; letter++)
            dfp_buffer_append(&line, *letter == '\'' ? "'\\''" : letter, *letter == '\'' ? 4 : 1);
        dfp_buffer_printf(&line, "%s", quote);
    }
    return (char *)dfp_buffer_text(&line);
}

char *dfp_proc_command(pid_t pid)
{
    char text[COMMAND_BYTES];
    dfp_text_array words = {0};
    int len = dfp_proc_read(text, sizeof text, "/proc/%d/cmdline", dfp_proc_running_thread(pid));
    int whole_len = len;

    /* A program that sets its title leaves one word with spaces in it, and padding or no final NUL. */
    while (len > 0 && !text[len - 1])
        len--;
    bool is_one_word = len > 0 && (int)strlen(text) == len;
    while (is_one_word && len > 1 && text[len - 1] == ' ')
        text[--len] = '\0';
    if (is_one_word && strchr(text, ' ') &&
        (whole_len != len + 1 || !strchr(text, '/') || strstr(text, ": ")))
        return dfp_format("%s", text);
    for (const char *word = text; word - text < len; word += strlen(word) + 1)
        dfp_push(&words, word);
    char *command = words.len ? dfp_quote_command(words.items, words.len) : NULL;
    dfp_array_free(&words);
    return command;
}

bool dfp_proc_descends_from(pid_t pid, pid_t ancestor)
{
    struct dfp_proc_stat stat;

    for (int generations = 0; pid != ancestor && generations < 256 && dfp_proc_stat(pid, &stat);
         generations++)
        pid = stat.parent;
    return pid == ancestor;
}

/* NSpid lists a thread's numbers from the outermost namespace in. */
pid_t dfp_proc_inner_tid(pid_t pid, pid_t tid, bool *is_nested)
{
    char status[4096];

    dfp_proc_read(status, sizeof status, "/proc/%d/task/%d/status", pid, tid);
    char *line = strstr(status, "\nNSpid:\t");
    if (!line)
        return 0;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    *is_nested = strchr(line, '\t') != strrchr(line, '\t');
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

static bool has_inner_tid(pid_t pid, pid_t tid, pid_t inner_tid)
{
    bool is_nested;
    return inner_tid && dfp_proc_inner_tid(pid, tid, &is_nested) == inner_tid;
}

bool dfp_proc_translate(uint64_t pid_namespace, pid_t *pid, pid_t *tid)
{
    dfp_u32_array pids = {0}, tids = {0};
    bool found = false;

    dfp_proc_processes(&pids);
    for (uint32_t i = pids.len; i-- && !found;) {
        pid_t outer = (pid_t)pids.items[i];
        char path[32];
        struct stat status;
        snprintf(path, sizeof path, "/proc/%d/ns/pid", outer);
        if (stat(path, &status) < 0 || status.st_ino != pid_namespace || !has_inner_tid(outer, outer, *pid))
            continue;
        dfp_proc_threads(outer, &tids);
        for (uint32_t j = tids.len; j-- && !found;) {
            if ((found = has_inner_tid(outer, (pid_t)tids.items[j], *tid))) {
                *pid = outer;
                *tid = (pid_t)tids.items[j];
            }
        }
    }
    dfp_array_free(&pids);
    dfp_array_free(&tids);
    return found;
}
