#include "collector/files/report.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "collector/files/subprocess.h"
#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The program's progress is its CPU time, in steps too large for one that only polls. One that spins uses up
 * an allowance, which is many times what a profile of that size needs. */
#define CPU_STEP_NS (20 * DFP_MS)
#define CPU_ALLOWANCE_NS (5 * DFP_SECOND)
#define CPU_ALLOWANCE_NS_PER_BYTE (30 * DFP_US)

#define NO_REPORT "no report was written to %s: "

typedef DFP_ARRAY(char *) path_array;

int dfp_report_check(const struct dfp_output_file *file, struct dfp_error *err)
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
    if (dfp_is_device(file->report_path))
        return 0;
    dfp_make_parents(file->report_path);
    if (dfp_check_replaceable(file->report_path, &file->inputs, err) < 0 ||
        dfp_output_open(&trial, file->report_path, false, err) < 0)
        return err->code;
    dfp_output_close(&trial, -ECANCELED, err);
    return 0;
}

static void await_end(struct dfp_subprocess *child, uint64_t allowance_ns, struct dfp_watch *watch)
{
    clockid_t clock;
    bool has_clock = clock_getcpuclockid(child->pid, &clock) == 0;

    for (uint64_t counted_ns = 0; !dfp_subprocess_has_ended(child, DFP_WATCH_EVERY_MS);) {
        uint64_t cpu_ns = has_clock ? dfp_clock_ns(clock) : 0;
        if (cpu_ns >= counted_ns + CPU_STEP_NS && cpu_ns < allowance_ns) {
            counted_ns = cpu_ns;
            watch->progress++;
        }
        if (watch->cancelled)
            dfp_subprocess_kill(child);
    }
    watch->progress++;
}

/* With a descriptor, the report goes there and not to its path. */
static int run(const struct dfp_output_file *file, const path_array *pieces, int out, struct dfp_error *err)
{
    char program[PATH_MAX] = "dfprof";
    const char *const command[] = {program, "report", "-o", out < 0 ? file->report_path : "-", "--"};
    uint64_t allowance_ns = CPU_ALLOWANCE_NS;
    dfp_text_array words = {0};
    struct dfp_subprocess child;
    struct stat status;

    dfp_find_installed("bin/dfprof", program);
    for (size_t i = 0; i < DFP_COUNT(command); i++)
        dfp_push(&words, command[i]);
    dfp_each (piece, pieces) {
        dfp_push(&words, *piece);
        allowance_ns += stat(*piece, &status) == 0 ? (uint64_t)status.st_size * CPU_ALLOWANCE_NS_PER_BYTE : 0;
    }
    dfp_push(&words, NULL);
    int rc = dfp_subprocess_start(&child, file->plan, words.items, out);
    dfp_array_free(&words);
    if (rc < 0)
        return dfp_fail(err, rc, "check 'ulimit -u'", NO_REPORT "%s", file->report_path, strerror(-rc));

    await_end(&child, allowance_ns, file->watch);
    char *complaint = dfp_subprocess_complaint(&child);
    rc = child.status
             ? dfp_fail(err, -EIO, NULL, NO_REPORT "'dfprof report' %s", file->report_path, complaint)
             : 0;
    free(complaint);
    return rc;
}

/* A pipe's reader may come late. */
static int copy_to_device(const struct dfp_output_file *file, struct dfp_buffer *page, struct dfp_error *err)
{
    int fd;

    while ((fd = open(file->report_path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0) {
        if (errno != ENXIO || file->watch->cancelled)
            return dfp_cannot_write(file->report_path, -errno, err);
        usleep(DFP_WATCH_EVERY_MS * 1000);
    }
    int rc = dfp_write_watched(fd, page, file->watch);
    close(fd);
    return rc < 0 ? dfp_cannot_write(file->report_path, rc, err) : 0;
}

/* It is written from here, where a slow reader can be told from one that has stopped. */
static int run_for_device(const struct dfp_output_file *file, const path_array *pieces, struct dfp_error *err)
{
    struct dfp_buffer page = {0};
    int scratch = memfd_create("report", MFD_CLOEXEC);

    if (scratch < 0)
        return dfp_cannot_write(file->report_path, -errno, err);
    int rc = run(file, pieces, scratch, err);
    lseek(scratch, 0, SEEK_SET);
    rc = rc < 0 ? rc : dfp_read_fd(scratch, "the report", SIZE_MAX, &page, err);
    close(scratch);
    rc = rc < 0 ? rc : copy_to_device(file, &page, err);
    dfp_buffer_free(&page);
    return rc;
}

int dfp_report_write(const struct dfp_output_file *file, struct dfp_error *err)
{
    path_array pieces = {0};

    dfp_each (piece, &file->good) {
        dfp_push(&pieces, dfp_piece_path(file, *piece));
        /* The command of --on-rotate may have taken an earlier one away. */
        if (piece != dfp_last(&file->good) && access(*dfp_last(&pieces), F_OK) < 0)
            free(pieces.items[--pieces.len]);
    }
    int rc =
        dfp_is_device(file->report_path) ? run_for_device(file, &pieces, err) : run(file, &pieces, -1, err);
    dfp_each (piece, &pieces) {
        if (!file->plan->artifact && rc == 0)
            unlink(*piece);
        free(*piece);
    }
    dfp_array_free(&pieces);
    return rc;
}
