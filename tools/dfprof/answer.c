#include "answer.h"

#include "analysis/findings/findings.h"
#include "analysis/scopes/overview.h"
#include "analysis/values.h"
#include "table.h"

#include <errno.h>
#include <string.h>

/* Loading has already spoken of a cut file, and of an import's notices. Scopes matter only to their views. */
static void warn_of_quality(const json_t *answer, bool imported)
{
    static const char *const silent[] = {"incomplete", "filtered", "ambiguous",       "unattributed",
                                         "unclosed",   "crossed",  "invalid_markers", "lost_markers"};

    dfp_json_each (warning, json_object_get(json_object_get(answer, "quality"), "warnings")) {
        const char *kind = dfp_get_text(warning, "kind");
        bool said = !imported || strcmp(kind, "notice") != 0;
        for (size_t i = 0; i < sizeof silent / sizeof *silent; i++)
            said &= strcmp(kind, silent[i]) != 0;
        char *text = dfp_finding_text(warning, NULL);
        if (said)
            cli_warn("%s", text);
        free(text);
    }
}

static int answer_for(const struct cli_question *question, const struct dfp_profile *profile, bool as_json,
                      struct dfp_error *err)
{
    if (question->needs_samples && !profile->series.len)
        return dfp_fail(err, -ENODATA, "'dfprof inspect' shows its scopes",
                        "this profile has no samples, only markers");
    json_t *answer = dfp_answer_json(profile);
    int rc = question->ask(answer, profile, question->settings, err);

    if (rc >= 0 && as_json) {
        cli_print_json(stdout, answer);
    } else if (rc >= 0) {
        question->draw(answer, question->settings);
        fflush(stdout);
        if (!question->draws_quality)
            warn_of_quality(answer, profile->capture.sampler == DFP_SAMPLER_IMPORTED);
    }
    json_decref(answer);
    return rc;
}

int cli_answer(const struct cli_question *question, int argc, char **argv)
{
    struct cli_input input;
    bool as_json = false;
    const struct cli_option shared[] = {{"json", 0, CLI_FLAG, &as_json, NULL, "print JSON"}, {0}};
    const struct cli_syntax syntax = {.usage = question->usage,
                                      .about = question->about,
                                      .options = {question->options, shared, cli_input_init(&input)}};
    dfp_text_array paths = {0};
    struct dfp_profile profile;
    struct dfp_error err;

    cli_parse(&syntax, argc, argv, &paths);
    if (question->subject && paths.len > 1)
        *question->subject = paths.items[--paths.len];
    int rc = cli_input_load(&input, paths.items, paths.len, &profile, &err);
    rc = rc < 0 ? rc : answer_for(question, &profile, as_json, &err);
    dfp_profile_deinit(&profile);
    cli_input_deinit(&input);
    dfp_array_free(&paths);
    return rc < 0 ? cli_fail(&err) : CLI_DONE;
}
