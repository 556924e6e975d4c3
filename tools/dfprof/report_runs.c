/* The page for several runs. Each is read, summed up and freed in turn. */
#include "report.h"

#include "analysis/compare/run_summary.h"
#include "base/memory.h"
#include "render/json/data_set.h"

#include <errno.h>

enum { MAX_RUNS = 100 };

static void drop_unlisted_metadata(const struct report_options *options, const struct dfp_runs *set,
                                   struct dfp_run *run)
{
    uint32_t kept = 0;

    dfp_each (meta, &run->meta)
        if (report_lists_key(options, dfp_runs_text(set, meta->key)))
            run->meta.items[kept++] = *meta;
    run->meta.len = kept;
}

static int add_run(const struct report_options *options, const struct cli_input *input,
                   const struct dfp_run_files *run, struct dfp_runs *set, struct dfp_error *err)
{
    struct dfp_profile profile;
    int rc = cli_input_load_run(input, run, &profile, err);

    if (rc >= 0) {
        /* A file's name can hold a host's or a user's. */
        char *name = options->redact ? dfp_format("run %u", set->runs.len + 1) : dfp_format("%s", run->name);
        report_apply_privacy(options, &profile);
        dfp_runs_add(set, &profile, name, run->missing);
        drop_unlisted_metadata(options, set, dfp_last(&set->runs));
        free(name);
    }
    dfp_profile_deinit(&profile);
    return rc;
}

int report_runs(const struct report_options *options, const struct cli_input *input,
                const dfp_run_files_array *runs, uint32_t base_count, struct dfp_error *err)
{
    struct dfp_runs set;
    int rc = 0;

    if (runs->len > MAX_RUNS)
        return dfp_fail(err, -E2BIG,
                        "name fewer, or use 'dfprof diff' or 'dfprof sql', which take any number",
                        "a report holds at most %d runs, and these are %u", MAX_RUNS, runs->len);
    dfp_runs_init(&set, NULL, 0);
    for (uint32_t i = 0; i < runs->len && rc >= 0; i++)
        rc = add_run(options, input, &runs->items[i], &set, err);
    if (rc >= 0) {
        struct dfp_arena arena = {0};
        json_t *data = dfp_json_data_set(dfp_data_set_of(&arena, &set, base_count));
        rc = report_write(options, "compare/main.js", data, err);
        json_decref(data);
        dfp_arena_free(&arena);
    }
    dfp_runs_deinit(&set);
    return rc;
}

int report_sides(const struct report_options *options, const struct cli_input *input,
                 const dfp_text_array *base, struct dfp_error *err)
{
    const struct dfp_run_choice choice = {.ranks = input->load.ranks};
    dfp_run_files_array runs = {0};
    int rc = dfp_run_files_split(base->items, base->len, choice, &runs, err);
    uint32_t base_count = runs.len;

    rc =
        rc < 0 ? rc : dfp_run_files_split(options->new_side.items, options->new_side.len, choice, &runs, err);
    rc = rc < 0 ? rc : report_runs(options, input, &runs, base_count, err);
    dfp_run_files_free_all(&runs);
    return rc;
}
