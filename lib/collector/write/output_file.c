#include "collector/write/output_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OTHER_PATH "choose another output path"
#define LOCK_PATIENCE_NS (1500 * DFP_MS)

/* ---- Paths ---- */

/* Takes the path, and puts text before its extension. */
static char *with_infix(char *path, const char *kind, int digits, uint64_t number)
{
    const char *name = dfp_basename(path), *dot = strrchr(name, '.');
    int stem = (int)(dot && dot != name ? dot - path : (ptrdiff_t)strlen(path));
    char *longer = dfp_format("%.*s.%s%0*" PRIu64 "%s", stem, path, kind, digits, number, path + stem);

    free(path);
    return longer;
}

static char *piece_path(const struct dfp_output_file *file, uint64_t piece)
{
    char *path = dfp_format("%s", file->whole_path);
    return piece ? with_infix(path, "", 6, piece) : path;
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Ranks that were given one path get one each. An unknown % entries as it is. */
static char *expand(const struct dfp_output_plan *plan, const char *pattern)
{
    struct dfp_buffer path = {0};
    char host[HOST_NAME_MAX + 1] = "";
    bool has_rank = false;

    gethostname(host, sizeof host - 1);
    if (*pattern != '/' && *plan->directory)
        dfp_buffer_printf(&path, "%s/", strcmp(plan->directory, "/") == 0 ? "" : plan->directory);
    for (const char *at = pattern; *at; at++) {
        bool escape = at[0] == '%' && at[1] && strchr("pehr%", at[1]);
        at += escape;
        has_rank |= escape && *at == 'r';
        if (escape && (*at == 'p' || *at == 'r'))
            dfp_buffer_printf(&path, "%d", *at == 'p' ? plan->pid : DFP_MAX(plan->rank, 0));
        else if (escape && (*at == 'e' || *at == 'h'))
            dfp_buffer_printf(&path, "%s", *at == 'e' ? dfp_basename(plan->program) : host);
        else
            dfp_buffer_append(&path, at, 1);
    }
    char *text = (char *)dfp_buffer_text(&path);
    return plan->rank < 0 || has_rank || is_device(text) ? text
                                                         : with_infix(text, "rank", 1, (uint64_t)plan->rank);
}

/* ---- The artifact ---- */

/* A process that has given up root does not get it back through its collector. These ids are per thread. */
static void act_as(uid_t user, gid_t group)
{
    if (user != geteuid())
        syscall(SYS_setgroups, 0, NULL);
    setfsgid(group);
    setfsuid(user);
}

static int cannot_write(const char *path, struct dfp_error *err)
{
    return dfp_fail(err, -errno, OTHER_PATH, "cannot write %s: %s", path, strerror(errno));
}

/* An earlier collector may be just finishing, or a reader looking. */
static bool lock(int fd, uint64_t patience_ns)
{
    uint64_t give_up_ns = dfp_now_ns() + patience_ns;

    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (dfp_now_ns() >= give_up_ns)
            return false;
        usleep(2000);
    }
    return true;
}

static int open_artifact(struct dfp_output_file *file, uint64_t patience_ns, struct dfp_error *err)
{
    int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

    file->begun = false;
    file->fd = open(file->path, flags | O_CREAT | O_EXCL, 0600);
    file->created = file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = open(file->path, flags | O_CREAT, 0600);
    if (file->fd < 0)
        return cannot_write(file->path, err);
    fcntl(file->fd, F_SETFL, 0); /* only the open of a pipe with no reader was not to wait */
    if (is_device(file->path) || lock(file->fd, patience_ns))
        return 0;
    close(file->fd);
    file->fd = -1;
    file->created = false;
    return dfp_fail(err, -EBUSY, OTHER_PATH ", or put %p in it", "another capture is writing %s", file->path);
}

static int check_report_path(const struct dfp_output_file *file, struct dfp_error *err)
{
    char program[PATH_MAX];
    struct dfp_output trial;
    struct stat artifact, report;

    if (!dfp_find_installed("bin/dfprof", program))
        return dfp_fail(err, -ENOENT, "install it with the collector", "the report needs the dfprof program");
    if (fstat(file->fd, &artifact) == 0 && stat(file->report_path, &report) == 0 && S_ISREG(report.st_mode) &&
        artifact.st_ino == report.st_ino && artifact.st_dev == report.st_dev)
        return dfp_fail(err, -EINVAL, "give each a path of its own",
                        "the report would overwrite the profile, %s", file->path);
    if (is_device(file->report_path))
        return 0;
    int rc = dfp_output_open(&trial, file->report_path, false, err);
    if (rc == 0)
        dfp_output_close(&trial, -ECANCELED, err);
    return rc;
}

static int open_files(struct dfp_output_file *file, const struct dfp_output_plan *plan, struct dfp_error *err)
{
    dfp_make_parents(file->path);
    int rc = open_artifact(file, plan->displaces_launcher ? 0 : LOCK_PATIENCE_NS, err);
    if (rc == -EBUSY && plan->displaces_launcher) {
        char *aside = dfp_format("%s.launcher", file->path);
        rc = rename(file->path, aside) < 0 ? rc : open_artifact(file, 0, err);
        free(aside);
    }
    if (rc < 0 && file->temporary)
        return dfp_fail(err, rc, OTHER_PATH, "cannot write %s: %s", file->report_path, strerror(-rc));
    if (rc < 0 || !file->report_path)
        return rc;
    dfp_make_parents(file->report_path);
    return check_report_path(file, err);
}

int dfp_output_file_open(const struct dfp_output_plan *plan, struct dfp_output_file **opened,
                         struct dfp_error *err)
{
    struct dfp_output_file *file = dfp_alloc(1, sizeof *file);

    *file = (struct dfp_output_file){.piece = plan->rotates,
                                     .keep_pieces = plan->keep_pieces,
                                     .user = plan->user,
                                     .group = plan->group,
                                     .temporary = !plan->artifact};
    file->report_path = plan->report ? expand(plan, plan->report) : NULL;
    file->whole_path = plan->artifact
                           ? expand(plan, plan->artifact)
                           : dfp_format("%s.%" PRIx64 ".dfprofile", file->report_path, dfp_now_ns());
    file->path = piece_path(file, file->piece);
    act_as(file->user, file->group);
    int rc = open_files(file, plan, err);
    act_as(geteuid(), getegid());
    if (rc < 0)
        dfp_output_file_free(file);
    *opened = rc < 0 ? NULL : file;
    return rc;
}

int dfp_output_file_begin(struct dfp_output_file *file, struct dfp_error *err)
{
    struct stat status;

    file->begun = true;
    if (file->created || fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    fchmod(file->fd, 0600);
    return ftruncate(file->fd, 0) < 0 ? cannot_write(file->path, err) : 0;
}

static int close_artifact(struct dfp_output_file *file, struct dfp_error *err)
{
    int rc = file->fd >= 0 && close(file->fd) < 0 ? cannot_write(file->path, err) : 0;

    file->fd = -1;
    return rc;
}

static void remove_piece(const struct dfp_output_file *file, uint64_t piece)
{
    char *path = piece_path(file, piece);

    unlink(path);
    free(path);
}

static uint64_t first_kept_piece(const struct dfp_output_file *file)
{
    return file->keep_pieces && file->piece > file->keep_pieces ? file->piece - file->keep_pieces + 1
                                                                : DFP_MIN(file->piece, 1);
}

int dfp_output_file_rotate(struct dfp_output_file *file, struct dfp_error *err)
{
    int rc = close_artifact(file, err);

    free(file->path);
    file->path = piece_path(file, ++file->piece);
    if (first_kept_piece(file) > 1)
        remove_piece(file, first_kept_piece(file) - 1);
    int opened = open_artifact(file, LOCK_PATIENCE_NS, err);
    return opened < 0 ? opened : rc;
}

/* ---- The report ---- */

/* The collector has threads, so the child keeps to system calls. */
static _Noreturn void become(const struct dfp_output_file *file, const char *const *words, int messages)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    dup2(messages, STDERR_FILENO);
    if (file->user == geteuid() || (!syscall(SYS_setgroups, 0, NULL) && !syscall(SYS_setgid, file->group) &&
                                    !syscall(SYS_setuid, file->user)))
        execv(words[0], (char *const *)words);
    _exit(127);
}

static int run_report(const struct dfp_output_file *file, const char *const *words, struct dfp_error *err)
{
    struct dfp_buffer said = {0};
    int messages[2], status = -1;

    if (pipe2(messages, O_CLOEXEC) < 0)
        return cannot_write(file->report_path, err);
    pid_t child = fork();
    if (child == 0)
        become(file, words, messages[1]);
    close(messages[1]);
    dfp_read_fd(messages[0], words[0], 1 << 20, &said, err);
    close(messages[0]);
    if (child > 0)
        waitpid(child, &status, 0);
    said.len -= said.len && said.data[said.len - 1] == '\n';
    const char *text = dfp_buffer_text(&said), *last_line = strrchr(text, '\n');
    int rc = status ? dfp_fail(err, -EIO, NULL, "no report was written to %s: %s", file->report_path,
                               last_line ? last_line + 1
                               : *text   ? text
                                         : "'dfprof report' failed")
                    : 0;
    dfp_buffer_free(&said);
    return rc;
}

int dfp_output_file_finish(struct dfp_output_file *file, struct dfp_error *err)
{
    char program[PATH_MAX] = "dfprof";
    int rc = close_artifact(file, err);

    if (rc < 0 || !file->report_path)
        return rc;
    dfp_find_installed("bin/dfprof", program);
    dfp_text_array words = {0};
    const char *const command[] = {program, "report", "-o", file->report_path, "--"};
    for (size_t i = 0; i < DFP_COUNT(command); i++)
        dfp_push(&words, command[i]);
    for (uint64_t piece = first_kept_piece(file); piece <= file->piece; piece++)
        dfp_push(&words, piece_path(file, piece));
    dfp_push(&words, NULL);

    rc = run_report(file, words.items, err);
    act_as(file->user, file->group);
    for (size_t i = DFP_COUNT(command); words.items[i]; i++) {
        if (file->temporary && rc == 0)
            unlink(words.items[i]);
        free((char *)words.items[i]);
    }
    act_as(geteuid(), getegid());
    dfp_array_free(&words);
    return rc;
}

void dfp_output_file_free(struct dfp_output_file *file)
{
    if (!file)
        return;
    if (file->created && !file->begun) {
        act_as(file->user, file->group);
        unlink(file->path);
        act_as(geteuid(), getegid());
    }
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file->whole_path);
    free(file->report_path);
    free(file);
}
