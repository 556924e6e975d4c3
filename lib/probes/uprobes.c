#include "probes/uprobes.h"

#include "base/file.h"
#include "base/linux.h"
#include "base/memory.h"
#include "sampler/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

enum { FSOPEN_FLAG_CLOEXEC = 1, FSCONFIG_CREATE = 6, FSMOUNT_FLAG_CLOEXEC = 1, TEXT_LIMIT = 16 << 20 };

/* A container seldom has it mounted. A mount that is attached nowhere is ours alone, and ends with us. */
static int open_tracefs(void)
{
    static const char *const folders[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

    for (size_t i = 0; i < DFP_COUNT(folders); i++) {
        int folder = open(folders[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 && faccessat(folder, "uprobe_events", W_OK, 0) == 0)
            return folder;
        if (folder >= 0)
            close(folder);
    }
    int context = geteuid() == 0 ? (int)syscall(DFP_SYS_FSOPEN, "tracefs", FSOPEN_FLAG_CLOEXEC) : -1;
    if (context < 0)
        return -1;
    int mount = syscall(DFP_SYS_FSCONFIG, context, FSCONFIG_CREATE, NULL, NULL, 0) < 0
                    ? -1
                    : (int)syscall(DFP_SYS_FSMOUNT, context, FSMOUNT_FLAG_CLOEXEC, 0);
    close(context);
    return mount;
}

/* "" when it cannot be read. The text lasts until the buffer is next used. */
static char *read_text(const struct dfp_uprobes *uprobes, const char *name, struct dfp_buffer *text)
{
    int fd = openat(uprobes->tracefs, name, O_RDONLY | O_CLOEXEC);
    struct dfp_error ignored;

    text->len = 0;
    if (fd >= 0) {
        dfp_read_fd(fd, name, TEXT_LIMIT, text, &ignored);
        close(fd);
    }
    return (char *)dfp_buffer_text(text);
}

/* Without O_APPEND, opening the file could remove everyone's definitions. */
__attribute__((format(printf, 2, 3))) static int command(const struct dfp_uprobes *uprobes,
                                                         const char *format, ...)
{
    int fd = openat(uprobes->tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    va_list arguments;

    if (fd < 0)
        return -errno;
    va_start(arguments, format);
    int rc = vdprintf(fd, format, arguments) < 0 ? -errno : 0;
    va_end(arguments);
    close(fd);
    return rc;
}

/* Each line starts "p:GROUP/EVENT ", and our groups end in their collector's pid. */
static void remove_abandoned(const struct dfp_uprobes *uprobes, const char *group_start, char *definitions)
{
    size_t len = strlen(group_start);

    for (char *line; (line = strsep(&definitions, "\n"));)
        if (!strncmp(line, "p:", 2) && !strncmp(line + 2, group_start, len) &&
            !dfp_proc_is_running((pid_t)strtol(line + 2 + len, NULL, 10)))
            command(uprobes, "-:%.*s\n", (int)strcspn(line + 2, " "), line + 2);
}

bool dfp_uprobes_open(struct dfp_uprobes *uprobes)
{
    struct stat pid_namespace = {0};
    struct dfp_buffer text = {0};

    *uprobes = (struct dfp_uprobes){.tracefs = open_tracefs()};
    if (uprobes->tracefs < 0)
        return false;
    stat("/proc/self/ns/pid", &pid_namespace);
    size_t len = (size_t)snprintf(uprobes->group, sizeof uprobes->group, "dfprof_%ju_",
                                  (uintmax_t)pid_namespace.st_ino);
    bool works = command(uprobes, "\n") == 0 && strstr(read_text(uprobes, "README", &text), "ref_ctr_offset");
    if (works)
        remove_abandoned(uprobes, uprobes->group, read_text(uprobes, "uprobe_events", &text));
    else
        close(uprobes->tracefs);
    snprintf(uprobes->group + len, sizeof uprobes->group - len, "%d", getpid());
    dfp_buffer_free(&text);
    return works;
}

void dfp_uprobes_close(struct dfp_uprobes *uprobes)
{
    while (uprobes->defined)
        command(uprobes, "-:%s/p%u\n", uprobes->group, --uprobes->defined);
    close(uprobes->tracefs);
}

int64_t dfp_uprobe_define(struct dfp_uprobes *uprobes, int file, uint64_t offset, uint64_t semaphore_offset,
                          const char *fetches)
{
    char semaphore[24] = "", id_path[96];
    struct dfp_buffer text = {0};

    if (semaphore_offset)
        snprintf(semaphore, sizeof semaphore, "(0x%" PRIx64 ")", semaphore_offset);
    int rc = command(uprobes, "p:%s/p%u /proc/self/fd/%d:0x%" PRIx64 "%s %s\n", uprobes->group,
                     uprobes->defined, file, offset, semaphore, fetches);
    if (rc < 0)
        return rc;
    snprintf(id_path, sizeof id_path, "events/%s/p%u/id", uprobes->group, uprobes->defined++);
    int64_t id = strtoll(read_text(uprobes, id_path, &text), NULL, 10);
    dfp_buffer_free(&text);
    return id > 0 ? id : -ENOENT;
}
