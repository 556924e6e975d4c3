/* speedscope: one sampled profile for each thread, with its samples in time order. */
#include "base/memory.h"
#include "formats/write/stacks.h"

#include <inttypes.h>
#include <string.h>

/* The samples of one thread. */
struct run {
    const struct dfp_sample *samples;
    const uint32_t *places;
    uint32_t count;
};

static const char *unit_of(const struct dfp_profile *profile, const struct dfp_series *series)
{
    switch (dfp_series_unit_ns(profile, series)) {
    case 1:
        return "nanoseconds";
    case 1000:
        return "microseconds";
    case 1000000:
        return "milliseconds";
    case 1000000000:
        return "seconds";
    default:
        return dfp_has_unit(profile, series, DFP_UNIT_BYTES) ? "bytes" : "none";
    }
}

static void put_stacks(FILE *out, struct dfp_export_stacks *stacks, struct run run)
{
    dfp_u32_array sites = {0};

    for (uint32_t i = 0; i < run.count; i++) {
        dfp_call_keys(&stacks->tree.calls, dfp_export_place(stacks, &run.samples[run.places[i]]), &sites);
        fputs(i ? ",\n[" : "\n[", out);
        dfp_each (site, &sites)
            fprintf(out, site > sites.items ? ",%u" : "%u", stacks->sites.items[*site].callee - 1);
        fputc(']', out);
    }
    dfp_array_free(&sites);
}

/* Gives the thread's weight. */
static int64_t put_thread(FILE *out, struct dfp_export_stacks *stacks, struct run run, const char *name,
                          const char *unit)
{
    int64_t total = 0;

    dfp_put_json_text(out, "\n{\"type\":\"sampled\",\"name\":", name);
    fprintf(out, ",\"unit\":\"%s\",\"samples\":[", unit);
    put_stacks(out, stacks, run);
    fputs("],\n\"weights\":[", out);
    for (uint32_t i = 0; i < run.count; i++) {
        fprintf(out, "%s%" PRId64, i ? "," : "", run.samples[run.places[i]].weight);
        total += run.samples[run.places[i]].weight;
    }
    fprintf(out, "],\"startValue\":0,\"endValue\":%" PRId64 "}", total);
    return total;
}

static void put_frames(FILE *out, const struct dfp_export_stacks *stacks)
{
    for (uint32_t i = 1; i < stacks->callees.len; i++) {
        const struct dfp_callee *callee = &stacks->callees.items[i];
        dfp_put_json_text(out, i > 1 ? ",\n{\"name\":" : "\n{\"name\":", callee->name);
        if (callee->file)
            dfp_put_json_text(out, ",\"file\":", dfp_text(stacks->profile, callee->file));
        if (dfp_callee_function(stacks, i)->line)
            fprintf(out, ",\"line\":%u", dfp_callee_function(stacks, i)->line);
        fputc('}', out);
    }
}

int dfp_speedscope_write(FILE *out, const struct dfp_profile *profile,
                         const struct dfp_export_options *options, struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err);
    struct dfp_export_stacks stacks;
    int64_t heaviest = 0;
    uint32_t active = 0;

    if (!series)
        return err->code;
    dfp_u32_array places = dfp_samples_by_thread(series);
    dfp_export_stacks_init(&stacks, profile, options, DFP_STACKS_BY_FUNCTION);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"dfprof\"", out);
    dfp_put_json_text(out, ",\"name\":", dfp_export_title(profile, options));
    fputs(",\"profiles\":[", out);
    for (uint32_t first = 0, number = 0; first < places.len; number++) {
        struct run run = {series->samples.items, places.items + first, 0};
        uint32_t thread = run.samples[*run.places].thread;
        while (first + run.count < places.len && run.samples[run.places[run.count]].thread == thread)
            run.count++;
        char *name = thread ? dfp_format("%s (%" PRIu64 ")", dfp_thread_name(profile, thread),
                                         profile->threads.items[thread].tid)
                            : dfp_format("%s", dfp_text(profile, series->name));
        fputs(number ? "," : "", out);
        int64_t weight = put_thread(out, &stacks, run, name, unit_of(profile, series));
        active = weight > heaviest ? number : active;
        heaviest = DFP_MAX(heaviest, weight);
        first += run.count;
        free(name);
    }
    fprintf(out, "],\n\"activeProfileIndex\":%u,\"shared\":{\"frames\":[", active);
    put_frames(out, &stacks);
    fputs("]}}\n", out);
    dfp_export_stacks_deinit(&stacks);
    dfp_array_free(&places);
    return 0;
}
