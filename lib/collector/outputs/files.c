#include "collector/outputs/files.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "dfprof-%e-%p.dfprofile"

/* A host gives up after ten seconds without progress, and should hear the reason before that. */
#define STALL_NS (8 * DFP_SECOND)
/* Debug data may come in the end, and the whole profile depends on it. So the file is kept for that. */
#define ENCODER_STALL_NS (300 * DFP_SECOND)
/* For a spool that was given up to close its files. */
#define CLEAN_UP_NS (500 * DFP_MS)
/* The loop looks at least once a second. After a longer gap, the whole collector was stopped. */
#define LONGEST_GAP_NS (1500 * DFP_MS)

/* Beside the open ones, there are those being finished, and those that a file system has not let go. */
enum { FILE_LIMIT = 4 * DFP_OUTPUT_LIMIT, PAUSE_MS = 100 };

void dfp_files_init(struct dfp_files *files, int epoll)
{
    files->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epoll_ctl(epoll, EPOLL_CTL_ADD, files->wake, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* ---- Opening ---- */

static const char *either(const char *given, const char *otherwise)
{
    return given && *given ? given : otherwise;
}

static struct dfp_output_plan plan_for(const struct dfp_live_capture *capture,
                                       const struct dfp_request *request, const struct ucred *peer)
{
    const struct dfp_settings *settings = &capture->settings;
    struct dfp_output_plan plan = {.artifact = either(request->artifact_path, NULL),
                                   .report = either(request->report_path, NULL),
                                   .directory = request->directory,
                                   .program = request->program,
                                   .command = request->command,
                                   .pid = request->pid ? request->pid : peer->pid,
                                   .rank = request->rank,
                                   .displaces_launcher = request->new_rank && capture->rank == 0,
                                   .user = peer->uid,
                                   .group = peer->gid};

    if (request->origin < DFP_FROM_VARIABLES)
        return plan;
    plan.report = either(plan.report, settings->report);
    plan.artifact = either(plan.artifact, either(settings->output, plan.report ? NULL : DEFAULT_OUTPUT));
    plan.rank = capture->rank;
    plan.guards_inputs = true;
    plan.rotate_ns = settings->rotate_ns;
    plan.keep_pieces = settings->keep_pieces;
    plan.on_rotate = settings->on_rotate;
    return plan;
}

int dfp_file_open(struct dfp_files *files, const struct dfp_request *request, const struct ucred *peer,
                  struct dfp_file_wait *opening, struct dfp_error *err)
{
    struct dfp_output_plan plan = plan_for(files->capture, request, peer);

    if (!plan.artifact && !plan.report)
        return dfp_fail(err, -EINVAL, NULL, "the request names no file");
    if (files->all.len == FILE_LIMIT)
        return dfp_fail(err, -EMFILE, "check that their file system answers",
                        "%d profiles are still being written", FILE_LIMIT);
    struct dfp_spool *spool = dfp_spool_start(&plan, files->wake);
    if (!spool)
        return dfp_fail(err, -EAGAIN, "check 'ulimit -u' and 'ulimit -v'",
                        "the collector cannot start a thread");

    struct dfp_live_file *file = dfp_alloc(1, sizeof *file);
    *file = (struct dfp_live_file){.spool = spool, .steps_asked = 1, .state.busy = true};
    dfp_push(&files->all, file);
    *opening = dfp_file_wait_begin(file);
    return 0;
}

void dfp_file_give_up(struct dfp_live_file *file)
{
    dfp_spool_cancel(file->spool);
    file->closing = file->given_up = true;
    file->idle_ns = 0;
}

/* ---- Looking ---- */

static void pass_on_warnings(struct dfp_files *files, struct dfp_live_file *file)
{
    struct dfp_buffer lines = {0};

    dfp_spool_take_warnings(file->spool, &lines);
    for (char *rest = lines.len ? (char *)dfp_buffer_text(&lines) : NULL, *line;
         (line = strsep(&rest, "\n"));)
        if (*line)
            dfp_warn_once(files->emitter, files->capture->first, files->capture->now_ns, line);
    dfp_buffer_free(&lines);
}

/* Whether something depends on it, and it has made progress. */
static bool look_at(struct dfp_files *files, struct dfp_live_file *file)
{
    file->state = dfp_spool_state(file->spool);
    pass_on_warnings(files, file);
    if (!file->waiters && !file->closing) {
        file->idle_ns = file->looked_ns = 0;
        return false;
    }
    bool needs_encoder = !file->state.busy && !file->given_up && file->state.steps_done < file->steps_asked;
    uint64_t progress = file->state.progress + (needs_encoder ? dfp_encoder_progress(files->encoder) : 0);
    uint64_t now_ns = dfp_now_ns();
    bool moved = !file->looked_ns || progress != file->progress;

    file->idle_ns = moved ? 0 : file->idle_ns + DFP_MIN(now_ns - file->looked_ns, LONGEST_GAP_NS);
    file->progress = progress;
    file->looked_ns = now_ns;
    if (!file->given_up)
        file->blames_encoder = needs_encoder;
    if (file->closing && !file->given_up && file->idle_ns >= (needs_encoder ? ENCODER_STALL_NS : STALL_NS)) {
        dfp_file_give_up(file);
        file->steps_in_time = file->state.steps_done;
    }
    return moved;
}

static void free_file(struct dfp_live_file *file)
{
    dfp_spool_release(file->spool);
    free(file);
}

bool dfp_files_look(struct dfp_files *files)
{
    bool moved = false;

    for (uint32_t i = files->all.len; i--;) {
        struct dfp_live_file *file = files->all.items[i];
        moved |= look_at(files, file) && file->waiters;
        if (file->state.ended && file->closing && !file->waiters) {
            free_file(file);
            files->all.items[i] = files->all.items[--files->all.len];
        }
    }
    return moved;
}

void dfp_files_pause(const struct dfp_files *files)
{
    eventfd_t news;

    if (poll(&(struct pollfd){.fd = files->wake, .events = POLLIN}, 1, PAUSE_MS) > 0)
        eventfd_read(files->wake, &news);
}

static bool any_is_at_work(const struct dfp_files *files)
{
    dfp_each (file, &files->all)
        if (!(*file)->given_up || (*file)->idle_ns < CLEAN_UP_NS)
            return true;
    return false;
}

void dfp_files_deinit(struct dfp_files *files)
{
    dfp_each (file, &files->all)
        if (!(*file)->closing)
            dfp_file_give_up(*file);
    for (dfp_files_look(files); any_is_at_work(files); dfp_files_look(files))
        dfp_files_pause(files);
    dfp_each (file, &files->all)
        free_file(*file);
    dfp_array_free(&files->all);
    close(files->wake);
}

/* ---- Waiting ---- */

struct dfp_file_wait dfp_file_wait_begin(struct dfp_live_file *file)
{
    file->waiters++;
    return (struct dfp_file_wait){file, file->steps_asked};
}

/* What a spool does once it has been given up is only to close its files. */
static bool is_done(const struct dfp_file_wait *wait)
{
    return (wait->file->given_up ? wait->file->steps_in_time : wait->file->state.steps_done) >= wait->steps;
}

bool dfp_file_wait_is_over(const struct dfp_file_wait *wait)
{
    return is_done(wait) || wait->file->given_up || wait->file->idle_ns >= STALL_NS;
}

static int explain_stall(const struct dfp_file_wait *wait, struct dfp_spool_result *result)
{
    const char *path =
        *result->artifact_path && !result->at_report ? result->artifact_path : result->report_path;
    int seconds = STALL_NS / DFP_SECOND;

    if (wait->file->blames_encoder)
        return dfp_fail(
            &result->failure, -ETIMEDOUT, "check the file systems of the program and its debug files",
            "%s is not finished, as no debug data has come for %d s; the collector goes on waiting for it",
            path, seconds);
    return dfp_fail(
        &result->failure, -ETIMEDOUT, "check that its file system answers, or that its pipe is being read",
        "gave up %s %s after %d s without progress", wait->steps == 1 ? "opening" : "writing", path, seconds);
}

int dfp_file_wait_end(struct dfp_file_wait *wait, struct dfp_spool_result *result)
{
    wait->file->waiters--;
    dfp_spool_result(wait->file->spool, result);
    return is_done(wait) ? result->failure.code : explain_stall(wait, result);
}

int dfp_file_wait_out(struct dfp_files *files, struct dfp_file_wait *wait, struct dfp_spool_result *result)
{
    for (dfp_files_look(files); !dfp_file_wait_is_over(wait); dfp_files_look(files))
        dfp_files_pause(files);
    return dfp_file_wait_end(wait, result);
}
