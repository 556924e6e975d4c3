#include "live_session.h"

#include "artifact/writer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "live_recorder.h"
#include "load/latest.h"
#include "profile/series.h"
#include "render/json/live.h"
#include "render/text/live.h"
#include "render/text/table.h"

#include <errno.h>
#include <string.h>
#include <time.h>

/* A busy program needs less time for good figures, and the whole window would cost too much to read each
 * second. */
enum { USUAL_WINDOW_S = 5, ENOUGH_SCOPES = 20000 };

static const char HELP[] = "Enter open  ← back  s sort  / filter  p pause  w weight  S save  q quit";

/* ---- Loading ---- */

static void unload(struct live_session *session)
{
    if (session->loaded) {
        dfp_rollup_deinit(&session->rollup);
        dfp_profile_deinit(&session->profile);
    }
    session->loaded = false;
}

static bool has_markers(const struct dfp_profile *profile)
{
    return profile->scopes.len > 1 && !(profile->scopes.items[1].flags & DFP_SCOPE_IMPLICIT);
}

int live_refresh(struct live_session *session, uint64_t shortest_ns, struct dfp_error *err)
{
    struct dfp_profile profile;
    const struct dfp_latest_request request = {.folder = session->folder,
                                               .span_ns = session->window_ns ? session->window_ns
                                                                             : USUAL_WINDOW_S * DFP_SECOND,
                                               .enough_scopes = session->window_ns ? 0 : ENOUGH_SCOPES,
                                               .marked = session->marked};
    int rc = dfp_load_latest(&request, &profile, err);
    bool newer = rc == 0 && profile.capture.to_ns != session->shown_to_ns &&
                 profile.capture.to_ns - profile.capture.from_ns >= shortest_ns;

    if (newer) {
        session->shown_to_ns = profile.capture.to_ns;
        session->marked |= has_markers(&profile);
        unload(session);
        session->load.filter.from_ns = session->request.from_ns =
            dfp_latest_from_ns(&profile, request.span_ns);
        rc = dfp_narrow_latest(&profile, &session->load, &session->why_empty, err);
    }
    if (!newer || rc < 0) {
        dfp_profile_deinit(&profile);
        return rc == -EAGAIN ? 0 : rc;
    }
    dfp_rank_without_idle(&profile);
    session->profile = profile;
    dfp_rollup_init(&session->rollup, &session->profile);
    session->loaded = true;
    return 1;
}

int live_save(struct live_session *session, struct dfp_error *err)
{
    const uint64_t span_ns = LIVE_KEPT_S * DFP_SECOND;
    struct dfp_profile profile;
    struct dfp_output out;
    char named[64];

    strftime(named, sizeof named, "dfprof-live-%Y%m%d-%H%M%S.dfprofile", localtime(&(time_t){time(NULL)}));
    const char *path = session->save_path ? session->save_path : named;
    int rc = dfp_load_latest(&(struct dfp_latest_request){.folder = session->folder, .span_ns = span_ns},
                             &profile, err);
    if (rc == 0 && (rc = dfp_output_open(&out, path, !session->save_path, err)) == 0)
        rc = dfp_output_close(&out, dfp_artifact_write(fileno(out.stream), path, &profile, err), err);
    if (rc == 0)
        snprintf(session->message, sizeof session->message, "saved the last %s as %s",
                 dfp_time_text((int64_t)(profile.capture.to_ns - profile.capture.from_ns)).text, path);
    dfp_profile_deinit(&profile);
    return rc;
}

void live_session_deinit(struct live_session *session)
{
    unload(session);
    dfp_array_free(&session->above);
    free(session->weight);
}

/* ---- Showing ---- */

/* Both are NULL until something has been loaded. */
struct frame {
    struct dfp_arena arena;
    const struct dfp_header *header;
    const struct dfp_live *live;
};

static void analyse(struct frame *frame, const struct live_session *session, bool all_functions)
{
    struct dfp_live_request request = session->request;

    *frame = (struct frame){0};
    if (!session->loaded)
        return;
    request.all_functions = all_functions;
    request.filter = *session->filter ? session->filter : NULL;
    request.opened = session->why_empty.code ? UINT64_MAX : request.opened;
    frame->header = dfp_header_of(&frame->arena, &session->profile);
    frame->live = dfp_live_of(&frame->arena, frame->header, &session->rollup, &request);
}

static void show_on_screen(const struct live_session *session, struct dfp_lines *lines, const char *status)
{
    struct dfp_lines footer = {.arena = lines->arena};

    if (session->typing)
        dfp_add_line(&footer, DFP_LINE_BOLD, "Filter: %s_  (Enter keeps it, Esc clears it)", session->filter);
    else if (*session->message)
        dfp_add_line(&footer, DFP_LINE_BOLD, "%s", session->message);
    else
        dfp_add_line(&footer, DFP_LINE_DIM, "%s%s%s%s%s%s", session->paused ? "PAUSED  " : "",
                     status && !session->paused ? status : "", *session->filter ? "/" : "", session->filter,
                     *session->filter ? "  " : "", HELP);
    dfp_screen_show(lines, footer.items);
}

void live_show(const struct live_session *session, enum live_output output, const char *status)
{
    struct dfp_screen_size size =
        output == LIVE_SCREEN ? dfp_screen_size() : (struct dfp_screen_size){DFP_TEXT_WIDTH, 0};
    struct frame frame;

    analyse(&frame, session, output == LIVE_JSON);
    struct dfp_lines lines = {.arena = &frame.arena};
    size.height -= size.height > 1; /* the footer */
    if (!frame.live)
        dfp_add_line(&lines, DFP_LINE_PLAIN, "Waiting for the first second of samples.");
    else if (output != LIVE_JSON)
        dfp_lay_out_live(&lines, frame.header, frame.live, size);
    if (output != LIVE_JSON && session->why_empty.code)
        dfp_add_line(&lines, DFP_LINE_DIM, "(%s)", session->why_empty.cause);
    if (output == LIVE_SCREEN) {
        show_on_screen(session, &lines, status);
    } else if (output == LIVE_JSON) {
        dfp_json_print_live(stdout, frame.header, frame.live);
    } else {
        dfp_each (line, &lines)
            puts(line->text);
        putchar('\n');
    }
    fflush(stdout);
    dfp_arena_free(&frame.arena);
}

/* ---- Keys ---- */

static void select_row(struct live_session *session, uint64_t key)
{
    session->request.selected = key;
    session->request.has_selection = true;
}

/* The filter is for the list that it was typed in. */
static void open_row(struct live_session *session, uint64_t key)
{
    session->request.opened = key;
    session->request.has_selection = false;
    *session->filter = '\0';
}

static void move(struct live_session *session, int key)
{
    uint64_t opened = session->request.opened;
    struct frame frame;

    analyse(&frame, session, false);
    const struct dfp_live *live = frame.live;
    const struct dfp_live_row *row = live && live->rows.len ? &live->rows.items[live->selected] : NULL;
    if (key == DFP_KEY_LEFT && session->above.len) {
        open_row(session, session->above.items[--session->above.len]);
        select_row(session, opened);
    } else if (row && key == DFP_KEY_UP) {
        select_row(session, row[-(live->selected > 0)].key);
    } else if (row && key == DFP_KEY_DOWN) {
        select_row(session, row[row < dfp_last(&live->rows)].key);
    } else if (row && key == DFP_KEY_RIGHT && live->selected) {
        dfp_push(&session->above, opened);
        open_row(session, row->key);
    }
    dfp_arena_free(&frame.arena);
}

/* Goes round the profile's series, with the sum of the times after them. */
static void next_weight(struct live_session *session)
{
    struct dfp_profile *p = &session->profile;
    struct dfp_error ignored;

    if (!session->loaded || !p->series.len)
        return;
    uint32_t next =
        (uint32_t)(dfp_profile_series(p, dfp_text(p, dfp_weight_series(p)->name)) - p->series.items);
    dfp_rollup_deinit(&session->rollup);
    dfp_profile_select_weight(p, dfp_weights[DFP_WEIGHT_WALL].name, &ignored);
    for (uint32_t tried = 0; tried < p->series.len; tried++) {
        next = (next + 1) % p->series.len;
        if (dfp_profile_select_weight(p, dfp_text(p, p->series.items[next].name), &ignored) == 0 &&
            p->default_series == next)
            break;
    }
    dfp_rank_without_idle(p);
    dfp_rollup_init(&session->rollup, p);
    free(session->weight);
    session->load.weight = session->weight = dfp_format("%s", dfp_text(p, dfp_weight_series(p)->name));
}

static void type_filter(struct live_session *session, int key)
{
    size_t len = strlen(session->filter);

    session->typing = key != DFP_KEY_ENTER && key != DFP_KEY_ESCAPE;
    if (key == DFP_KEY_ESCAPE)
        len = 0;
    else if (key == DFP_KEY_ERASE)
        while (len && (session->filter[--len] & 0xc0) == 0x80) /* the rest of a character in UTF-8 */
            ;
    else if (key >= ' ' && key < DFP_KEY_NONE && len + 1 < sizeof session->filter)
        session->filter[len++] = (char)key;
    session->filter[len] = '\0';
}

static int plain_key(int key)
{
    static const int same[][2] = {{'k', DFP_KEY_UP},
                                  {'j', DFP_KEY_DOWN},
                                  {DFP_KEY_ENTER, DFP_KEY_RIGHT},
                                  {DFP_KEY_ERASE, DFP_KEY_LEFT},
                                  {DFP_KEY_ESCAPE, DFP_KEY_LEFT},
                                  {' ', 'p'}};

    for (size_t i = 0; i < DFP_COUNT(same); i++)
        if (key == same[i][0])
            return same[i][1];
    return key;
}

bool live_press(struct live_session *session, int key)
{
    struct dfp_error err;

    if (key == DFP_KEY_HANGUP || key == DFP_KEY_RESIZE)
        return key == DFP_KEY_RESIZE;
    *session->message = '\0';
    if (session->typing) {
        type_filter(session, key);
        return true;
    }
    key = plain_key(key);
    session->typing = key == '/';
    session->paused ^= key == 'p';
    if (key == 's')
        session->request.order = (session->request.order + 1) % DFP_LIVE_ORDERS;
    else if (key == 'w')
        next_weight(session);
    else if (key == 'S' && live_save(session, &err) < 0)
        snprintf(session->message, sizeof session->message, "not saved: %s", err.cause);
    else if (key > DFP_KEY_NONE)
        move(session, key);
    return key != 'q';
}
