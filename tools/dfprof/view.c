#include "view.h"

#include "base/memory.h"
#include "render/json/header.h"
#include "render/text/lines.h"

#include <errno.h>
#include <string.h>

/* Loading has already spoken of a cut file, of missing ranks and of an import's notices. Scopes matter only
 * to their views. */
static bool is_worth_a_warning(const struct dfp_finding *warning, const struct dfp_profile *profile)
{
    static const char *const silent[] = {"incomplete",      "filtered",     "ambiguous",
                                         "unattributed",    "unclosed",     "crossed",
                                         "invalid_markers", "lost_markers", "missing_ranks"};

    for (size_t i = 0; i < DFP_COUNT(silent); i++)
        if (!strcmp(warning->kind, silent[i]))
            return false;
    return profile->capture.sampler != DFP_SAMPLER_IMPORTED || strcmp(warning->kind, "notice") != 0;
}

static void warn_of_quality(const struct dfp_header *header)
{
    dfp_each (warning, &header->warnings) {
        struct dfp_buffer text = {0};
        dfp_append_finding(&text, warning, NULL);
        if (is_worth_a_warning(warning, header->profile))
            cli_warn("%s", dfp_buffer_text(&text));
        dfp_buffer_free(&text);
    }
}

static void render(const struct cli_view *view, const struct dfp_header *header, const void *result,
                   bool as_json)
{
    if (as_json) {
        json_t *answer = dfp_json_header(header);
        view->set_json(answer, header, result);
        dfp_json_print(stdout, answer);
        json_decref(answer);
        return;
    }
    view->print(stdout, header, result);
    fflush(stdout);
    if (!view->prints_warnings)
        warn_of_quality(header);
}

static int show(const struct cli_view *view, const struct dfp_profile *profile, bool as_json,
                struct dfp_error *err)
{
    if (view->needs_samples && !profile->series.len)
        return dfp_fail(err, -ENODATA, "'dfprof inspect' shows its scopes",
                        "this profile has no samples, only markers");
    struct dfp_arena arena = {0};
    const struct dfp_header *header = dfp_header_of(&arena, profile);
    const void *result = view->analyse(&arena, header, view->settings, err);

    if (result)
        render(view, header, result, as_json);
    dfp_arena_free(&arena);
    return result ? 0 : err->code;
}

int cli_show(const struct cli_view *view, int argc, char **argv)
{
    struct cli_input input;
    bool as_json = false;
    const struct cli_option shared[] = {{"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"}, {0}};
    const struct cli_syntax syntax = {.usage = view->usage,
                                      .about = view->about,
                                      .options = {view->options, shared, cli_input_init(&input)}};
    dfp_text_array paths = {0};
    struct dfp_profile profile;
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &paths);
    if (view->subject && paths.len > 1)
        *view->subject = paths.items[--paths.len];
    input.load.ignores_times = true;
    if (view->load)
        *view->load = &input.load;
    int rc = cli_input_load(&input, paths.items, paths.len, &profile, &err);
    if (rc >= 0)
        dfp_rank_without_idle(&profile);
    rc = rc < 0 ? rc : show(view, &profile, as_json, &err);
    dfp_profile_deinit(&profile);
    cli_input_deinit(&input);
    dfp_array_free(&paths);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
