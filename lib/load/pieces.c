#include "load/pieces.h"

#include "artifact/reader.h"
#include "base/memory.h"
#include "load/files.h"

#include <string.h>

enum { MOST_EXTRA_PIECES = 30 }; /* on each side of a window that is given by the clock */

struct plan {
    const struct dfp_run_files *run;
    struct dfp_window window;
    bool *needed; /* by file */
    uint32_t most_extra;
    bool cuts_a_call;
};

bool dfp_run_is_rotated(const struct dfp_run_files *run)
{
    bool any = false;

    dfp_each (head, &run->heads) {
        if (head->readable && (!head->capture || head->from_ns < 0))
            return false;
        any |= head->readable;
    }
    return any;
}

static bool is_followed(const struct dfp_run_files *run, uint32_t file)
{
    const struct dfp_file_head *head = &run->heads.items[file], *next = head + 1;

    return file + 1 < run->heads.len && head->capture && next->capture == head->capture &&
           next->rank == head->rank && next->piece == head->piece + 1;
}

/* Initialises *part whatever the result. Damage is left for the loading to report, if the piece is needed. */
static bool read_piece(const struct dfp_run_files *run, uint32_t file, struct dfp_part *part)
{
    struct dfp_error ignored;
    struct dfp_file whole;

    dfp_part_init(part);
    bool sound = dfp_file_read_now(&whole, run->paths.items[file], &ignored) == 0 &&
                 dfp_artifact_read(whole.bytes.data, whole.bytes.len, "", part, NULL, &ignored) == 0;
    dfp_buffer_free(&whole.bytes);
    return sound;
}

/* A piece ends where the next begins, and the next one's head lists the clock's steps until then. */
static void add_spans(const struct dfp_run_files *run, uint32_t file, dfp_clock_spans *spans)
{
    const struct dfp_file_head *head = &run->heads.items[file];
    struct dfp_part part;

    if (is_followed(run, file)) {
        dfp_add_clock_spans(spans, head[1].clock_steps, head->from_ns, head[1].from_ns);
        return;
    }
    if (read_piece(run, file, &part))
        dfp_add_profile_spans(spans, &part.profile);
    else
        dfp_add_clock_spans(spans, head->clock_steps, head->from_ns, head->to_ns);
    dfp_part_deinit(&part);
}

/* ---- Calls that reach out of the window ---- */

/* Of a piece's calls that touch the window. */
struct reach {
    int64_t earliest_ns;
    bool goes_on;
};

static struct reach reach_of(const struct plan *plan, uint32_t file)
{
    struct reach reach = {INT64_MAX, false};
    struct dfp_part part;

    if (read_piece(plan->run, file, &part)) {
        dfp_each_row (scope, &part.profile.scopes) {
            int64_t start_ns = dfp_steady_ns(&part.profile, scope->start_ns);
            bool open = scope->flags & DFP_SCOPE_OPEN;
            if ((scope->flags & DFP_SCOPE_SUMMARY && scope->calls != 1) || start_ns >= plan->window.to_ns ||
                (!open && dfp_steady_ns(&part.profile, scope->end_ns) < plan->window.from_ns))
                continue;
            reach = (struct reach){DFP_MIN(reach.earliest_ns, start_ns), reach.goes_on || open};
        }
    }
    dfp_part_deinit(&part);
    return reach;
}

/* A call's duration is in the piece where it ends, and its phases are in every piece that it spans. */
static void add_whole_calls(struct plan *plan, uint32_t first, uint32_t last)
{
    const struct dfp_run_files *run = plan->run;
    int64_t earliest_ns =
        first && is_followed(run, first - 1) ? reach_of(plan, first).earliest_ns : INT64_MAX;
    uint32_t file;

    for (file = first; file && is_followed(run, file - 1) && earliest_ns < run->heads.items[file].from_ns;
         file--) {
        plan->cuts_a_call |= first - file == plan->most_extra;
        if (first - file == plan->most_extra)
            break;
        plan->needed[file - 1] = true;
    }
    for (file = last; is_followed(run, file) && reach_of(plan, file).goes_on; file++) {
        plan->cuts_a_call |= file - last == plan->most_extra;
        if (file - last == plan->most_extra)
            break;
        plan->needed[file + 1] = true;
    }
}

/* ---- The choice ---- */

/* `ends_ns` are by file. */
static bool overlaps(const struct plan *plan, const int64_t *ends_ns, uint32_t file)
{
    const struct dfp_file_head *head = &plan->run->heads.items[file];
    return head->readable && head->from_ns < plan->window.to_ns && ends_ns[file] > plan->window.from_ns;
}

static void choose(struct plan *plan, const int64_t *ends_ns)
{
    for (uint32_t first = 0, last; first < plan->run->heads.len; first = last + 1) {
        for (last = first; overlaps(plan, ends_ns, last); last++) {
            plan->needed[last] = true;
            if (!is_followed(plan->run, last) || !overlaps(plan, ends_ns, last + 1)) {
                add_whole_calls(plan, first, last);
                break;
            }
        }
    }
}

/* Gives the steady time 0 of the earliest capture. */
static int64_t survey(const struct dfp_run_files *run, dfp_clock_spans *spans, int64_t *ends_ns,
                      dfp_warning_array *warnings)
{
    int64_t origin_ns = INT64_MAX;

    for (uint32_t file = 0; file < run->heads.len; file++) {
        const struct dfp_file_head *head = &run->heads.items[file];
        uint32_t known = spans->len;
        if (!head->readable) {
            dfp_push(warnings,
                     dfp_format("%s is left out: it is empty, damaged or unreadable, so its time is unknown",
                                run->paths.items[file]));
            continue;
        }
        add_spans(run, file, spans);
        ends_ns[file] = spans->len > known ? dfp_last(spans)->to_ns : head->from_ns;
        origin_ns = DFP_MIN(origin_ns, head->origin_ns);
    }
    return origin_ns;
}

int dfp_choose_pieces(const struct dfp_run_files *run, const struct dfp_window_request *request,
                      struct dfp_window *window, dfp_text_array *paths, dfp_warning_array *warnings,
                      struct dfp_error *err)
{
    struct plan plan = {.run = run,
                        .needed = dfp_alloc(run->heads.len, sizeof *plan.needed),
                        .most_extra = dfp_window_uses_clock(request) ? MOST_EXTRA_PIECES : UINT32_MAX};
    int64_t *ends_ns = dfp_alloc(run->heads.len, sizeof *ends_ns);
    dfp_clock_spans spans = {0};
    int64_t origin_ns = survey(run, &spans, ends_ns, warnings);
    int rc = dfp_window_resolve(request, &spans, origin_ns, &plan.window, warnings, err);

    if (rc == 0)
        choose(&plan, ends_ns);
    /* An offset may lie outside every piece. The filter says so, with the range, once they are loaded. */
    bool any = memchr(plan.needed, true, run->heads.len);
    for (uint32_t file = 0; file < run->heads.len && rc == 0; file++)
        if (any ? plan.needed[file] : run->heads.items[file].readable)
            dfp_push(paths, run->paths.items[file]);
    if (plan.cuts_a_call)
        dfp_push(warnings, dfp_format("a call reaches over %d files beyond that time and was not read whole: "
                                      "it may show as unclosed, or lack phases",
                                      MOST_EXTRA_PIECES));
    *window = plan.window;
    dfp_array_free(&spans);
    free(plan.needed);
    free(ends_ns);
    return rc;
}
