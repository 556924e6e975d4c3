#include "symbols/jit_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/image.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <unistd.h>

enum {
    MAX_STATUS_BYTES = 1 << 20,
    START_TIME_FIELD = 22, /* of /proc/PID/stat */
    CLOCK_SLACK_SECONDS = 2,
    FILE_TIME_LAG_MS = 10, /* a file's time moves only with the kernel's tick */
    MAX_WAITING_GROWTHS = 4096,
};

struct file {
    char *path;
    uint64_t size, changed_ns; /* at the last look; the second by the wall clock */
};

/* The lock is held only for a few calls of stat or open, never while a file is read. */
struct dfp_jit_files {
    pthread_mutex_t lock;
    pid_t pid;
    uid_t owner;
    time_t started; /* a file older than the process is another's with the same pid */
    int root_fd;    /* the root of a process in a container, which /proc no longer leads to once it exits */
    struct file files[DFP_JIT_FORMATS];
    uint64_t looked_ns;
    bool ended;
    dfp_jit_growths growths;
};

struct dfp_jit_files *dfp_jit_files_open(pid_t pid)
{
    struct dfp_jit_files *files = dfp_alloc(1, sizeof *files);

    *files = (struct dfp_jit_files){PTHREAD_MUTEX_INITIALIZER, pid, .root_fd = -1};
    return files;
}

static void close_root(struct dfp_jit_files *files)
{
    if (files->root_fd >= 0)
        close(files->root_fd);
    files->root_fd = -1;
}

void dfp_jit_files_close(struct dfp_jit_files *files)
{
    if (!files)
        return;
    close_root(files);
    for (int format = 0; format < DFP_JIT_FORMATS; format++)
        free(files->files[format].path);
    dfp_array_free(&files->growths);
    free(files);
}

/* ---- The process ---- */

static const char *read_proc(pid_t pid, const char *name, struct dfp_buffer *text)
{
    char *path = dfp_format("/proc/%d/%s", pid, name);
    struct dfp_error ignored;

    text->len = 0;
    dfp_read_file(path, MAX_STATUS_BYTES, text, &ignored);
    free(path);
    return dfp_buffer_text(text);
}

/* The last number on a line of /proc/PID/status. */
static long last_number(const char *status, const char *key, long otherwise)
{
    const char *line = strstr(status, key);
    const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

static time_t start_time(const char *stat)
{
    const char *field = strrchr(stat, ')');
    time_t boot = time(NULL) - (time_t)(dfp_clock_ns(CLOCK_BOOTTIME) / DFP_SECOND);

    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return boot + (field ? strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) : 0);
}

/* -1 when the process has the same /tmp as we do. */
static int open_root(pid_t pid)
{
    char *path = dfp_format("/proc/%d/root", pid);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat ours, theirs;

    free(path);
    if (fd < 0 || fstatat(fd, "tmp", &theirs, 0) || stat("/tmp", &ours) || ours.st_dev != theirs.st_dev ||
        ours.st_ino != theirs.st_ino)
        return fd;
    close(fd);
    return -1;
}

/* This waits for the first sample, since many processes have a little generated code and never run it. */
static void learn_about_process(struct dfp_jit_files *files)
{
    struct dfp_buffer text = {0};
    const char *status = read_proc(files->pid, "status", &text);

    files->files[DFP_PERF_MAP].path =
        dfp_format("/tmp/perf-%ld.map", last_number(status, "\nNSpid:", files->pid));
    files->owner = (uid_t)last_number(status, "\nUid:", geteuid());
    files->started = start_time(read_proc(*status ? files->pid : getpid(), "stat", &text));
    files->root_fd = open_root(files->pid);
    dfp_buffer_free(&text);
}

/* ---- The files ---- */

static int open_trusted(const struct dfp_jit_files *files, const struct file *file, struct stat *status)
{
    if (!file->path)
        return -ENOENT;
    char *inside = files->root_fd < 0 ? NULL : dfp_format("/proc/self/fd/%d%s", files->root_fd, file->path);
    int fd = dfp_open_regular(inside ? inside : file->path);

    free(inside);
    if (fd < 0 || (!fstat(fd, status) && status->st_mtime + CLOCK_SLACK_SECONDS >= files->started &&
                   (status->st_uid == files->owner || status->st_uid == geteuid() || !status->st_uid)))
        return fd;
    close(fd);
    return -EPERM;
}

static void look_at(struct dfp_jit_files *files, enum dfp_jit_format format)
{
    struct file *file = &files->files[format];
    struct stat status = {0};
    int fd = open_trusted(files, file, &status);

    if (fd < 0)
        return;
    close(fd);
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * DFP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    if ((uint64_t)status.st_size == file->size && changed_ns == file->changed_ns)
        return;
    file->size = (uint64_t)status.st_size;
    file->changed_ns = changed_ns;

    uint64_t age_ns = dfp_clock_ns(CLOCK_REALTIME) - changed_ns - FILE_TIME_LAG_MS * DFP_MS,
             now_ns = dfp_now_ns();
    struct dfp_interval when = {files->looked_ns,
                                age_ns < now_ns - files->looked_ns ? now_ns - age_ns : now_ns};
    /* Nobody takes them while no sample is in generated code, and then nobody needs the early times. */
    if (files->growths.len == MAX_WAITING_GROWTHS) {
        memmove(files->growths.items, files->growths.items + 1,
                --files->growths.len * sizeof *files->growths.items);
        files->growths.items[0].when.after_ns = 0;
    }
    dfp_push(&files->growths, (struct dfp_jit_growth){format, file->size, when});
}

static void look(struct dfp_jit_files *files)
{
    uint64_t now_ns = dfp_now_ns();

    if (!files->looked_ns)
        learn_about_process(files);
    for (int format = 0; format < DFP_JIT_FORMATS; format++)
        look_at(files, (enum dfp_jit_format)format);
    files->looked_ns = now_ns;
}

bool dfp_is_jitdump(const char *path)
{
    return !fnmatch("jit-[0-9]*.dump", dfp_basename(path), 0);
}

void dfp_jit_files_set_dump(struct dfp_jit_files *files, const char *path)
{
    pthread_mutex_lock(&files->lock);
    if (!files->files[DFP_JITDUMP].path)
        files->files[DFP_JITDUMP].path = dfp_format("%s", path);
    pthread_mutex_unlock(&files->lock);
}

void dfp_jit_files_watch(struct dfp_jit_files *files, uint64_t time_ns)
{
    pthread_mutex_lock(&files->lock);
    if (!files->ended && files->looked_ns <= time_ns)
        look(files);
    pthread_mutex_unlock(&files->lock);
}

void dfp_jit_files_end(struct dfp_jit_files *files)
{
    pthread_mutex_lock(&files->lock);
    look(files);
    files->ended = true;
    if (!files->files[DFP_JITDUMP].size && !files->files[DFP_PERF_MAP].size)
        close_root(files);
    pthread_mutex_unlock(&files->lock);
}

void dfp_jit_files_take(struct dfp_jit_files *files, dfp_jit_growths *growths)
{
    dfp_jit_growths spare = {growths->items, 0, growths->cap};

    pthread_mutex_lock(&files->lock);
    *growths = files->growths;
    files->growths = spare;
    if (files->ended && !growths->len)
        close_root(files);
    pthread_mutex_unlock(&files->lock);
}

int dfp_jit_file_open(struct dfp_jit_files *files, enum dfp_jit_format format)
{
    struct stat status;

    pthread_mutex_lock(&files->lock);
    int fd = open_trusted(files, &files->files[format], &status);
    pthread_mutex_unlock(&files->lock);
    return fd;
}

const char *dfp_jit_file_path(struct dfp_jit_files *files, enum dfp_jit_format format)
{
    pthread_mutex_lock(&files->lock);
    const char *path = files->files[format].path;
    pthread_mutex_unlock(&files->lock);
    return path;
}
