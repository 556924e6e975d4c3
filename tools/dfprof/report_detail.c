#include "report_detail.h"

#include "analysis/values.h"
#include "base/memory.h"

/* 0 when the labels do not say what was waited for. */
static uint32_t wait_frame(struct dfp_profile *profile, uint32_t labels)
{
    const struct dfp_label *kind = dfp_profile_find_label(profile, labels, "kind");
    const struct dfp_label *syscall = dfp_profile_find_label(profile, labels, "syscall");

    if (!kind || !syscall)
        return 0;
    char *name = dfp_format("[%s: %s]", dfp_text(profile, kind->text), dfp_text(profile, syscall->text));
    uint32_t frame = dfp_profile_synthetic_frame(profile, name);
    free(name);
    return frame;
}

/* Ends each wait's stack with a frame such as "[file: fsync]", so that every view of stacks shows the cause.
 */
static void name_waits(struct dfp_profile *profile)
{
    struct dfp_series *blocked = dfp_profile_series(profile, DFP_SERIES_BLOCKED);

    if (!blocked)
        return;
    uint32_t *frames = dfp_alloc(profile->labels.len, sizeof *frames);
    for (uint32_t labels = 1; labels < profile->labels.len; labels++)
        frames[labels] = wait_frame(profile, labels);
    dfp_each (wait, &blocked->samples)
        if (frames[wait->labels])
            wait->stack = dfp_profile_stack(profile, wait->stack, frames[wait->labels]);
    free(frames);
}

/* Paths that the model does not list share a row under their nearest listed ancestor. */
static void find_rows(struct report_detail *detail)
{
    const struct dfp_profile *profile = detail->profile;
    uint32_t *rows = detail->row_of_path = dfp_alloc(profile->paths.len, sizeof *rows);
    uint32_t merged_rows = profile->paths.len + 2;

    dfp_json_each (scope, json_object_get(detail->model, "scopes")) {
        uint32_t id = (uint32_t)dfp_get_integer(scope, "id");
        if (id < profile->paths.len)
            rows[id] = id;
    }
    for (uint32_t path = 1; path < profile->paths.len; path++) {
        uint32_t above = rows[profile->paths.items[path].parent];
        if (!rows[path])
            rows[path] = above < merged_rows ? merged_rows + above : above;
    }
    json_object_set_new(detail->json, "path_count", json_integer(profile->paths.len));
}

json_t *report_detail_json(struct dfp_profile *profile, const json_t *model)
{
    struct report_detail detail = {
        .profile = profile, .model = model, .json = json_object(), .thinned = json_object()};

    find_rows(&detail);
    report_add_graphs(&detail);
    name_waits(profile);
    report_add_stacks(&detail);
    report_add_timeline(&detail);
    json_object_set_new(detail.json, "thinned", detail.thinned);
    free(detail.row_of_path);
    free(detail.node_of_stack);
    return detail.json;
}
