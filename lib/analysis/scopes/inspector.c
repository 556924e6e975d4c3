#include "analysis/scopes/inspector.h"

#include "analysis/calls/names.h"
#include "base/memory.h"
#include "profile/select.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { CALLERS_LISTED = 64, MATCHES_NAMED = 4 };

void dfp_inspector_init(struct dfp_inspector *inspector, const struct dfp_profile *profile, bool all_frames)
{
    *inspector = (struct dfp_inspector){0};
    dfp_rollup_init(&inspector->whole, profile);
    dfp_calls_init(&inspector->calls, profile, !all_frames);
}

/* The sums of one call, or for scope 0 of the whole profile. */
static const struct dfp_rollup *rollup_of(struct dfp_inspector *inspector, uint32_t scope)
{
    if (inspector->scope && inspector->scope != scope) {
        dfp_rollup_deinit(&inspector->of_one_call);
        dfp_profile_view_close(&inspector->one_call);
    }
    if (scope && inspector->scope != scope) {
        dfp_profile_view_open(&inspector->one_call, inspector->whole.profile, scope);
        dfp_rollup_init(&inspector->of_one_call, &inspector->one_call);
    }
    inspector->scope = scope;
    return scope ? &inspector->of_one_call : &inspector->whole;
}

void dfp_inspector_deinit(struct dfp_inspector *inspector)
{
    rollup_of(inspector, 0);
    dfp_rollup_deinit(&inspector->whole);
    dfp_calls_deinit(&inspector->calls);
}

/* ---- Ids ---- */

/* Whether the id is this kind followed by `count` numbers, each after a colon. */
static bool parse_id(const char *id, const char *kind, uint32_t *numbers, size_t count)
{
    if (strncmp(id, kind, strlen(kind)) != 0)
        return false;
    id += strlen(kind);
    for (size_t i = 0; i < count; i++) {
        char *end;
        if (*id != ':' || !isdigit((unsigned char)id[1]))
            return false;
        unsigned long long number = strtoull(id + 1, &end, 10);
        if (number > UINT32_MAX)
            return false;
        numbers[i] = (uint32_t)number;
        id = end;
    }
    return !*id;
}

static int open_slowest(struct dfp_view *view, const struct dfp_rollup *s, uint32_t row, uint32_t place,
                        struct dfp_error *err)
{
    dfp_u32_array slowest = dfp_slowest_calls(s, dfp_row_durations(s, row < s->rows.len ? row : 0), place);
    int rc = 0;

    if (place && slowest.len == place) {
        view->outline.opened = (struct dfp_place){.row = row};
        view->call.row = row;
        view->call.place = place;
        view->call.scope = *dfp_last(&slowest);
    } else {
        rc = dfp_fail(err, -ENOENT, "an opened scope lists its slowest calls",
                      "there is no call slowest:%u:%u", row, place);
    }
    dfp_array_free(&slowest);
    return rc;
}

static bool is_within(const struct dfp_rollup *s, uint32_t row, uint32_t ancestor)
{
    while (row < s->rows.len && row > ancestor)
        row = s->rows.items[row].parent;
    return row == ancestor;
}

/* A whole path wins over the ends of longer ones, and then a row under the opened one over the rest. */
static dfp_u32_array rows_named(const struct dfp_rollup *s, const char *names, uint32_t opened)
{
    struct dfp_arena paths = {0};
    dfp_u32_array rows = {0};
    int best = 0;

    for (uint32_t row = 1; row < s->rows.len; row++) {
        if (!s->rows.items[row].present || !(row < s->ambiguous ? dfp_path_matches(s->profile, row, names)
                                                                : !strcmp(dfp_row_name(s, row), names)))
            continue;
        int fit = !strcmp(dfp_row_path(&paths, s, row), names) ? 2 : is_within(s, row, opened);
        rows.len = fit > best ? 0 : rows.len;
        best = DFP_MAX(best, fit);
        if (fit == best)
            dfp_push(&rows, row);
    }
    dfp_arena_free(&paths);
    return rows;
}

static int fail_ambiguous(const struct dfp_rollup *s, const char *names, const dfp_u32_array *rows,
                          struct dfp_error *err)
{
    struct dfp_arena paths = {0};
    struct dfp_buffer ids = {0};

    for (uint32_t i = 0; i < DFP_MIN(rows->len, MATCHES_NAMED); i++)
        dfp_buffer_printf(&ids, "%ssemantic:%u (%.80s)", i ? ", " : "", rows->items[i],
                          dfp_row_path(&paths, s, rows->items[i]));
    dfp_fail(err, -EINVAL, "give one id", "%u scopes are called '%.80s': %s%s", rows->len, names,
             dfp_buffer_text(&ids), rows->len > MATCHES_NAMED ? ", …" : "");
    dfp_buffer_free(&ids);
    dfp_arena_free(&paths);
    return -EINVAL;
}

static int find_named_row(const struct dfp_rollup *s, const char *names, uint32_t opened, uint32_t *found,
                          struct dfp_error *err)
{
    dfp_u32_array rows = rows_named(s, names, opened);
    int rc = 0;

    if (rows.len == 1)
        *found = rows.items[0];
    else if (rows.len)
        rc = fail_ambiguous(s, names, &rows, err);
    else
        rc = dfp_fail(err, -ENOENT, "ids look like semantic:3, function:3:17 or slowest:3:1",
                      "'%.80s' is neither an id nor a scope's name", names);
    dfp_array_free(&rows);
    return rc;
}

int dfp_view_open(struct dfp_view *view, const struct dfp_inspector *inspector, const char *id,
                  struct dfp_error *err)
{
    const struct dfp_rollup *s = &inspector->whole;
    uint32_t numbers[2] = {0};

    if (parse_id(id, "slowest", numbers, 2))
        return open_slowest(view, s, numbers[0], numbers[1], err);
    bool function = parse_id(id, "function", numbers, 2);
    if (!function && !parse_id(id, "semantic", numbers, 1) &&
        find_named_row(s, id, view->outline.opened.row, numbers, err) < 0)
        return err->code;
    uint32_t row = numbers[0], call = function ? numbers[1] : 0;
    call = call < inspector->calls.tree.calls.len ? inspector->calls.merged_into[call] : call;
    /* A scope with no phases is its own "(own)" row. */
    bool own = function && row && row < s->rows.len && s->rows.items[row].has_phases;
    view->outline.opened = (struct dfp_place){row, call, call || own};
    if (!is_within(s, row, view->call.row))
        memset(&view->call, 0, sizeof view->call);
    return 0;
}

int dfp_view_up(struct dfp_view *view, struct dfp_inspector *inspector, struct dfp_error *err)
{
    struct dfp_place *opened = &view->outline.opened;

    if (dfp_is_root(*opened))
        return dfp_fail(err, -ERANGE, NULL, "this is the root already");
    if (view->call.scope && opened->row == view->call.row && !opened->in_functions)
        memset(&view->call, 0, sizeof view->call);
    else
        *opened = dfp_place_above(rollup_of(inspector, view->call.scope), &inspector->calls, &view->outline);
    return 0;
}

/* ---- The result ---- */

static void list_callers(struct dfp_inspection *result, struct dfp_arena *arena,
                         const struct dfp_inspector *inspector)
{
    const struct dfp_outline_options *options = &result->outline.options;
    const struct dfp_call *calls = inspector->calls.tree.calls.items;
    const struct dfp_profile *p = inspector->whole.profile;

    for (uint32_t call = calls[options->opened.call].parent; call && result->callers.len < CALLERS_LISTED;
         call = calls[call].parent)
        dfp_add(arena, &result->callers,
                (struct dfp_caller){{options->opened.row, call, true},
                                    options->full_names ? dfp_function_name(p, calls[call].key)
                                                        : dfp_function_label(p, calls[call].key)});
}

int dfp_inspect(struct dfp_inspection *result, struct dfp_arena *arena, struct dfp_inspector *inspector,
                const struct dfp_view *view, struct dfp_error *err)
{
    const struct dfp_rollup *s = rollup_of(inspector, view->call.scope);
    uint32_t row = view->outline.opened.row;

    *result = (struct dfp_inspection){.of_all_calls = row && row < s->ambiguous &&
                                                      !view->outline.opened.in_functions && !view->call.scope,
                                      .has_waits = s->blocked,
                                      .other_weight = s->weight && s->weight != s->cpu};
    if (dfp_make_outline(&result->outline, arena, s, &inspector->calls, &view->outline, err) < 0)
        return err->code;
    if (result->of_all_calls)
        result->balance = dfp_scope_balance_of(arena, s, row);
    result->path = row ? dfp_row_path(arena, s, row) : NULL;
    list_callers(result, arena, inspector);
    if (view->call.scope) {
        struct dfp_baseline baseline;
        dfp_baseline_init(&baseline, &inspector->whole, view->call.row);
        result->call =
            dfp_keep(arena, dfp_call_figures(arena, &baseline, view->call.scope, view->call.place));
        dfp_baseline_deinit(&baseline);
    }
    return 0;
}
