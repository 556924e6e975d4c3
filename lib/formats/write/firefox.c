/* The Firefox Profiler's processed format, version 49, in which each thread has tables of its own. Tables are
 * objects of columns, and count from 0 where ours count from 1. Times are milliseconds. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/write/stacks.h"
#include "formats/write/timeline.h"

#include <inttypes.h>
#include <string.h>

enum category { OTHER, USER, KERNEL, SCOPE };

static const char CATEGORIES[] = "[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"
                                 "{\"name\":\"Scope\",\"color\":\"blue\",\"subcategories\":[\"Other\"]}]";

struct firefox {
    FILE *out;
    struct dfp_timeline timeline;
    uint64_t unit_ns;
    const char *weight_type;
    json_t *marker_fields; /* by key: the schema's entry */

    struct dfp_export_stacks stacks; /* these are of the thread being written */
    struct dfp_interner strings;
    struct dfp_map resource_of_module; /* from 1 */
    dfp_u32_array resources;           /* modules */
};

/* Writes a column by running the statement that follows for each row `i` from `first` to before `end`. */
#define each_cell(f, name, first, end)                                                                       \
    for (uint32_t i = (fprintf((f)->out, ",\n\"%s\":[", name), (first)); next_cell(f, i, first, end); i++)

static bool next_cell(struct firefox *f, uint32_t i, uint32_t first, uint32_t end)
{
    if (i > first || i >= end)
        fputc(i < end ? ',' : ']', f->out);
    return i < end;
}

static void begin_table(struct firefox *f, const char *name, uint32_t rows)
{
    fprintf(f->out, ",\n\"%s\":{\"length\":%u", name, rows);
}

static void put_constant(struct firefox *f, const char *name, uint32_t rows, const char *value)
{
    each_cell (f, name, 0, rows)
        fputs(value, f->out);
}

static void put_or(struct firefox *f, bool known, uint64_t value, const char *otherwise)
{
    if (known)
        fprintf(f->out, "%" PRIu64, value);
    else
        fputs(otherwise, f->out);
}

static void put_number(struct firefox *f, uint64_t value)
{
    fprintf(f->out, "%" PRIu64, value);
}

static void put_string(struct firefox *f, const char *text)
{
    put_number(f, dfp_intern(&f->strings, text, strlen(text)));
}

static void put_time(struct firefox *f, const char *before, uint64_t time_ns)
{
    dfp_put_decimal(f->out, before, (int64_t)time_ns, DFP_MS);
}

/* ---- Events ---- */

static void put_samples(struct firefox *f, const uint32_t *places, uint32_t count)
{
    const struct dfp_sample *samples = f->timeline.series->samples.items;

    begin_table(f, "samples", count);
    fprintf(f->out, ",\"weightType\":\"%s\"", f->weight_type);
    each_cell (f, "stack", 0, count)
        put_number(f, dfp_export_place(&f->stacks, &samples[places[i]]) - 1);
    each_cell (f, "time", 0, count)
        put_time(f, "", samples[places[i]].time_ns);
    each_cell (f, "weight", 0, count) {
        int64_t weight = samples[places[i]].weight;
        if (f->unit_ns > DFP_MS)
            fprintf(f->out, "%" PRId64 "000", weight);
        else
            dfp_put_decimal(f->out, "", weight, f->unit_ns ? DFP_MS / f->unit_ns : 1);
    }
    fputc('}', f->out);
}

/* The viewer gives these keys a meaning of its own. */
static bool is_reserved(const char *key)
{
    return !strcmp(key, "type") || !strcmp(key, "cause") || !strcmp(key, "stack") ||
           !strcmp(key, "innerWindowID");
}

static void put_marker_data(struct firefox *f, const struct dfp_bar *bar)
{
    json_t *details = dfp_bar_details(&f->timeline, bar), *value;
    const char *label;

    fputs(json_object_size(details) ? "{\"type\":\"Scope\"" : "null", f->out);
    json_object_foreach (details, label, value) {
        char *key = dfp_format("%s%s", is_reserved(label) ? "scope " : "", label);
        if (!json_object_get(f->marker_fields, key))
            json_object_set_new(f->marker_fields, key,
                                json_pack("{ss ss ss sb}", "key", key, "label", label, "format",
                                          json_is_string(value) ? "string" : "integer", "searchable", true));
        dfp_put_json_text(f->out, ",", key);
        fputc(':', f->out);
        json_dumpf(value, f->out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        free(key);
    }
    fputs(json_object_size(details) ? "}" : "", f->out);
    json_decref(details);
}

static void put_markers(struct firefox *f, uint32_t first, uint32_t end)
{
    const struct dfp_bar *bars = f->timeline.bars.items;

    begin_table(f, "markers", end - first);
    each_cell (f, "name", first, end) {
        char *name = dfp_bar_name(&f->timeline, &bars[i]);
        put_string(f, name);
        free(name);
    }
    each_cell (f, "startTime", first, end)
        put_time(f, "", bars[i].start_ns);
    each_cell (f, "endTime", first, end)
        put_time(f, "", bars[i].end_ns);
    each_cell (f, "data", first, end)
        put_marker_data(f, &bars[i]);
    each_cell (f, "category", first, end)
        put_number(f, SCOPE);
    put_constant(f, "phase", end - first, "1"); /* an interval */
    fputc('}', f->out);
}

/* ---- Code ---- */

static enum category category_of(const struct firefox *f, uint32_t callee)
{
    uint32_t flags = dfp_callee_function(&f->stacks, callee)->flags;

    if (!f->stacks.callees.items[callee].function)
        return *f->stacks.callees.items[callee].name == '[' ? OTHER : SCOPE;
    return flags & DFP_FUNCTION_KERNEL ? KERNEL : flags & DFP_FUNCTION_SYNTHETIC ? OTHER : USER;
}

static void put_stacks(struct firefox *f)
{
    const struct dfp_call *nodes = f->stacks.tree.calls.items;
    uint32_t end = f->stacks.tree.calls.len;

    begin_table(f, "stackTable", end - 1);
    each_cell (f, "prefix", 1, end)
        put_or(f, nodes[i].parent, nodes[i].parent - 1, "null");
    each_cell (f, "frame", 1, end)
        put_number(f, nodes[i].key - 1);
    each_cell (f, "category", 1, end)
        put_number(f, category_of(f, dfp_callee_of(&f->stacks, &nodes[i])));
    put_constant(f, "subcategory", end - 1, "0");
    fputc('}', f->out);
}

/* The viewer's addresses count from a library's first segment, so ours are kept only where they do too. */
static void put_frames(struct firefox *f)
{
    static const char *const unused[] = {"nativeSymbol", "innerWindowID", "implementation", "column"};
    const struct dfp_frame *frames = f->stacks.profile->frames.items;
    const struct dfp_call_site *sites = f->stacks.sites.items;
    uint32_t end = f->stacks.sites.len;

    begin_table(f, "frameTable", end - 1);
    each_cell (f, "func", 1, end)
        put_number(f, sites[i].callee - 1);
    each_cell (f, "line", 1, end)
        put_or(f, sites[i].line, sites[i].line, "null");
    each_cell (f, "address", 1, end)
        put_or(f, frames[sites[i].frame].flags & DFP_FRAME_IMAGE_OFFSET, frames[sites[i].frame].address,
               "-1");
    each_cell (f, "inlineDepth", 1, end)
        put_number(f, frames[sites[i].frame].flags & DFP_FRAME_INLINED);
    each_cell (f, "category", 1, end)
        put_number(f, category_of(f, sites[i].callee));
    put_constant(f, "subcategory", end - 1, "0");
    for (size_t i = 0; i < DFP_COUNT(unused); i++)
        put_constant(f, unused[i], end - 1, "null");
    fputc('}', f->out);
}

static uint32_t resource_of(struct firefox *f, uint32_t module)
{
    uint32_t *resource = dfp_map_slot(&f->resource_of_module, module, 0);

    if (module && !*resource)
        *resource = dfp_push(&f->resources, module) + 1;
    return *resource;
}

static void put_functions(struct firefox *f)
{
    const struct dfp_callee *callees = f->stacks.callees.items;
    uint32_t end = f->stacks.callees.len;

    begin_table(f, "funcTable", end - 1);
    each_cell (f, "name", 1, end)
        put_string(f, callees[i].name);
    each_cell (f, "resource", 1, end)
        fprintf(f->out, "%d", (int)resource_of(f, dfp_callee_function(&f->stacks, i)->module) - 1);
    each_cell (f, "fileName", 1, end) {
        const char *file = dfp_text(f->stacks.profile, callees[i].file);
        put_or(f, *file, dfp_intern(&f->strings, file, strlen(file)), "null");
    }
    each_cell (f, "lineNumber", 1, end)
        put_or(f, dfp_callee_function(&f->stacks, i)->line, dfp_callee_function(&f->stacks, i)->line, "null");
    put_constant(f, "columnNumber", end - 1, "null");
    put_constant(f, "isJS", end - 1, "false");
    put_constant(f, "relevantForJS", end - 1, "false");
    fputc('}', f->out);
}

static void put_resources(struct firefox *f)
{
    const struct dfp_profile *p = f->stacks.profile;

    begin_table(f, "resourceTable", f->resources.len);
    each_cell (f, "lib", 0, f->resources.len)
        put_number(f, f->resources.items[i] - 1);
    each_cell (f, "name", 0, f->resources.len)
        put_string(f, dfp_basename(dfp_text(p, p->modules.items[f->resources.items[i]].path)));
    put_constant(f, "host", f->resources.len, "null");
    put_constant(f, "type", f->resources.len, "1"); /* a library */
    fputs(
        "},\n\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]}",
        f->out);
}

/* Writes the tables that the thread's samples and markers have filled, and frees them. */
static void finish_thread(struct firefox *f)
{
    put_stacks(f);
    put_frames(f);
    put_functions(f);
    put_resources(f);
    each_cell (f, "stringArray", 0, f->strings.entries.len + 1)
        dfp_put_json_text(f->out, "", dfp_interned(&f->strings, i).text);
    fputc('}', f->out);
    dfp_export_stacks_deinit(&f->stacks);
    dfp_interner_free(&f->strings);
    dfp_map_free(&f->resource_of_module);
    dfp_array_free(&f->resources);
}

/* ---- The whole ---- */

static void begin_thread(struct firefox *f, uint32_t id)
{
    const struct dfp_profile *p = f->timeline.profile;
    const struct dfp_thread *thread = &p->threads.items[id];
    const struct dfp_process *process = &p->processes.items[thread->process];

    dfp_put_json_text(f->out, "\n{\"name\":", dfp_thread_name(p, id));
    dfp_put_json_text(f->out, ",\"processName\":", dfp_process_name(p, thread->process));
    fprintf(f->out, ",\"pid\":\"%u\",\"tid\":%u,\"isMainThread\":%s", f->timeline.pids[thread->process],
            f->timeline.tids[id], thread->tid == process->pid ? "true" : "false");
    put_time(f, ",\"processStartupTime\":", process->start_ns);
    put_time(f, ",\"registerTime\":", thread->start_ns);
    fputs(",\"processShutdownTime\":null,\"unregisterTime\":null,\"processType\":\"default\","
          "\"pausedRanges\":[]",
          f->out);
}

static void put_threads(struct firefox *f, const struct dfp_export_options *options)
{
    const struct dfp_timeline *t = &f->timeline;
    dfp_u32_array places = dfp_samples_by_thread(t->series);
    const char *separator = "";

    for (uint32_t thread = 0, sample = 0, bar = 0; thread < t->profile->threads.len; thread++) {
        uint32_t first_sample = sample, first_bar = bar;
        while (sample < places.len && t->series->samples.items[places.items[sample]].thread == thread)
            sample++;
        while (bar < t->bars.len && t->bars.items[bar].thread == thread)
            bar++;
        if (!t->tids[thread])
            continue;
        fputs(separator, f->out);
        separator = ",";
        dfp_export_stacks_init(&f->stacks, t->profile, options, DFP_STACKS_BY_FRAME);
        begin_thread(f, thread);
        put_samples(f, places.items + first_sample, sample - first_sample);
        put_markers(f, first_bar, bar);
        finish_thread(f);
    }
    dfp_array_free(&places);
}

static void put_libraries(struct firefox *f, const struct dfp_profile *p)
{
    each_cell (f, "libs", 1, p->modules.len) {
        const char *path = dfp_text(p, p->modules.items[i].path), *name = dfp_basename(path);
        json_t *library =
            json_pack("{ss ss ss ss ss ss sn}", "name", name, "path", path, "debugName", name, "debugPath",
                      path, "breakpadId", "", "codeId", dfp_text(p, p->modules.items[i].build_id), "arch");
        json_dumpf(library, f->out, JSON_COMPACT | JSON_ENSURE_ASCII);
        json_decref(library);
    }
}

/* "symbolicated" keeps the viewer from sending build ids to a symbol server. */
static void put_meta(struct firefox *f, const struct dfp_profile *p, const char *title)
{
    uint64_t period_ns = f->unit_ns ? 0 : f->timeline.series->period_ns;
    json_t *fields = json_array(), *field;
    const char *key;

    dfp_put_json_text(f->out, ",\n\"meta\":{\"product\":", title);
    put_time(f, ",\"interval\":", period_ns ? period_ns : DFP_MS);
    put_time(f, ",\"startTime\":", (uint64_t)DFP_MAX(p->capture.start_unix_ns, 0));
    /* Without these, the view ends at the last sample and hides later markers. It leaves out its own end. */
    put_time(f, ",\"profilingStartTime\":", p->capture.from_ns);
    put_time(f, ",\"profilingEndTime\":", p->capture.to_ns + DFP_MS);
    fprintf(f->out,
            ",\"preprocessedProfileVersion\":49,\"version\":24,\"processType\":0,\"stackwalk\":1,"
            "\"symbolicated\":true,\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
            "\"categories\":%s,\"markerSchema\":[{\"name\":\"Scope\","
            "\"display\":[\"marker-chart\",\"marker-table\"],\"data\":",
            CATEGORIES);
    json_object_foreach (f->marker_fields, key, field)
        json_array_append(fields, field);
    json_dumpf(fields, f->out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputs("}]}", f->out);
    json_decref(fields);
}

static const char *choose_weight_type(const struct firefox *f, const struct dfp_export_options *options)
{
    const char *unit = dfp_text(f->timeline.profile, f->timeline.series->unit);

    if (f->unit_ns)
        return "tracing-ms";
    if (!strcmp(unit, DFP_UNIT_BYTES))
        return unit;
    if (*unit && strcmp(unit, DFP_UNIT_SAMPLES) != 0)
        dfp_export_note(options, "the viewer has no unit '%s', and will call the weights samples", unit);
    return "samples";
}

int dfp_firefox_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                      struct dfp_error *err)
{
    struct firefox f = {.out = out, .marker_fields = json_object()};

    (void)err;
    dfp_timeline_init(&f.timeline, profile, options, false);
    f.unit_ns = dfp_series_unit_ns(profile, f.timeline.series);
    f.weight_type = choose_weight_type(&f, options);
    if (!f.timeline.timed)
        dfp_export_note(options, "the samples have no times, so all are placed at the start");
    fputs("{\"threads\":[", out);
    put_threads(&f, options);
    fputc(']', out);
    put_libraries(&f, profile);
    put_meta(&f, profile, dfp_export_title(profile, options));
    fputs("}\n", out);
    json_decref(f.marker_fields);
    dfp_timeline_deinit(&f.timeline);
    return 0;
}
