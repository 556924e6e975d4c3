/* Writes the profiles that a JSON script on stdin describes, so that a test knows every figure in them.
 * tests/support/scripted.py makes the scripts. */
#include "artifact/writer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "profile/series.h"

#include <jansson.h>
#include <string.h>

#define each_in(item, array)                                                                                 \
    for (json_t *list_ = (array), *item = json_array_get(list_, 0); list_; list_ = NULL)                     \
        for (size_t at_ = 0; item; item = json_array_get(list_, ++at_))

/* A member that is null or absent reads as false, 0 or "". */
static bool has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

static bool get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static int64_t get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Where a thread has got to. */
struct place {
    uint64_t now_ns;
    uint64_t until_sample_ns;
    uint64_t join_ns; /* when the last thread that it started ends */
    uint32_t thread, scope;
    bool inherits;
};

static struct dfp_profile profile;

static uint32_t text_of(const json_t *object, const char *key)
{
    return dfp_profile_text(&profile, get_text(object, key));
}

/* A frame is "function", "function@library" or "function:line". */
static uint32_t make_stack(json_t *frames)
{
    uint32_t stack = 0, source = dfp_profile_text(&profile, "/src/program.c");

    each_in(frame, frames)
    {
        const char *name = json_string_value(frame), *library = strrchr(name, '@'),
                   *colon = strrchr(name, ':');
        uint32_t line = colon ? (uint32_t)atoi(colon + 1) : 0;
        size_t len = library ? (size_t)(library - name) : line ? (size_t)(colon - name) : strlen(name);
        struct dfp_module module = {.path =
                                        dfp_profile_text(&profile, library ? library + 1 : "/opt/program")};
        struct dfp_function function = {.name = dfp_profile_text_n(&profile, name, len),
                                        .module = dfp_profile_module(&profile, module),
                                        .flags = strstr(name, "+0x")         ? DFP_FUNCTION_UNRESOLVED
                                                 : strstr(name, "@[kernel]") ? DFP_FUNCTION_KERNEL
                                                                             : 0};
        struct dfp_frame row = {
            .function = dfp_profile_function(&profile, function), .file = line ? source : 0, .line = line};
        stack = dfp_profile_stack(&profile, stack, dfp_profile_frame(&profile, row));
    }
    return stack;
}

/* One sample of a named series: a wait, or a counter's events. */
static void add_to_series(const struct place *at, const json_t *step, uint32_t stack)
{
    struct dfp_series *series = dfp_profile_series(&profile, get_text(step, "series"));
    uint32_t labels = 0;
    const char *key;
    json_t *value;

    json_object_foreach (json_object_get(step, "labels"), key, value)
        labels = dfp_profile_label(
            &profile, (struct dfp_label){.parent = labels,
                                         .key = dfp_profile_text(&profile, key),
                                         .text = dfp_profile_text(&profile, json_string_value(value))});
    dfp_push(&series->samples,
             (struct dfp_sample){at->now_ns, get_integer(step, "weight"), at->thread, stack, at->scope,
                                 labels, at->inherits ? DFP_SAMPLE_INHERITED : 0});
}

/* With no stack, the thread sleeps. */
static void spend(struct place *at, const json_t *step)
{
    uint64_t ns = (uint64_t)get_integer(step, "ns");
    uint32_t stack = make_stack(json_object_get(step, "stack"));

    if (has(step, "series")) {
        add_to_series(at, step, stack);
    } else if (stack && profile.series.len) {
        struct dfp_series *cpu = profile.series.items;
        for (; at->until_sample_ns < ns; at->until_sample_ns += cpu->period_ns)
            dfp_push(&cpu->samples,
                     (struct dfp_sample){at->now_ns + at->until_sample_ns, 1, at->thread, stack, at->scope,
                                         .flags = at->inherits ? DFP_SAMPLE_INHERITED : 0});
        at->until_sample_ns -= ns;
    }
    profile.scopes.items[at->scope].self_active_ns +=
        at->scope && !at->inherits && !get_flag(step, "queued") ? ns : 0;
    at->now_ns += ns;
}

static void run_steps(struct place *at, const json_t *owner);

static void run_scope(struct place *at, const json_t *step)
{
    struct place inside = *at;
    const char *name;
    json_t *amount;

    inside.inherits = false;
    inside.join_ns = 0;
    inside.scope = dfp_push(
        &profile.scopes, (struct dfp_scope){.start_ns = at->now_ns,
                                            .parent = at->inherits ? 0 : at->scope,
                                            .thread = at->thread,
                                            .name = text_of(step, "scope"),
                                            .flags = (get_flag(step, "unclosed") ? DFP_SCOPE_UNCLOSED : 0) |
                                                     (get_flag(step, "detached") ? DFP_SCOPE_DETACHED : 0)});
    profile.scopes.items[inside.scope].result = text_of(step, "result");
    json_object_foreach (json_object_get(step, "tags"), name, amount)
        dfp_push(&profile.tags, (struct dfp_tag){inside.scope, dfp_profile_text(&profile, name),
                                                 dfp_profile_text(&profile, json_string_value(amount))});
    json_object_foreach (json_object_get(step, "counters"), name, amount)
        dfp_push(&profile.counters, (struct dfp_counter){json_integer_value(amount), inside.scope,
                                                         dfp_profile_text(&profile, name)});
    run_steps(&inside, step);
    profile.scopes.items[inside.scope].end_ns = at->now_ns = inside.now_ns;
    at->until_sample_ns = inside.until_sample_ns;
}

/* The thread starts now, and whatever started it waits for it at its own end. */
static void run_thread(struct place *creator, const json_t *step)
{
    struct dfp_thread thread = {.start_ns = creator->now_ns,
                                .tid = 100 + profile.threads.len,
                                .process = 1,
                                .name = text_of(step, "thread")};
    struct place at = {.now_ns = creator->now_ns,
                       .until_sample_ns = profile.series.len ? profile.series.items[0].period_ns / 2 : 0,
                       .thread = dfp_push(&profile.threads, thread),
                       .scope = creator->scope,
                       .inherits = creator->scope && !get_flag(step, "enters")};

    run_steps(&at, step);
    if (get_flag(step, "enters"))
        dfp_push(&profile.visits, (struct dfp_visit){creator->now_ns, at.now_ns, at.scope, at.thread});
    profile.threads.items[at.thread].end_ns = at.now_ns;
    creator->join_ns = DFP_MAX(creator->join_ns, at.now_ns);
}

static void run_steps(struct place *at, const json_t *owner)
{
    each_in(step, json_object_get(owner, "steps"))(has(step, "scope")    ? run_scope
                                                   : has(step, "thread") ? run_thread
                                                                         : spend)(at, step);
    at->now_ns = DFP_MAX(at->now_ns, at->join_ns);
}

static void describe_capture(const json_t *script)
{
    uint32_t hz = (uint32_t)get_integer(script, "hz");
    const char *key;
    json_t *value;

    profile.capture.complete = get_flag(script, "complete");
    profile.capture.sampler = hz ? DFP_SAMPLER_PERF : DFP_SAMPLER_NONE;
    profile.capture.sample_hz = hz;
    if (hz)
        dfp_add_series_of(&profile, DFP_WEIGHT_CPU, DFP_SECOND / hz);
    json_object_foreach (json_object_get(script, "series"), key, value) {
        uint32_t flags = (uint32_t)json_integer_value(value);
        bool wait = flags & DFP_SERIES_INTERVAL;
        dfp_profile_add_series(&profile, key, wait ? "nanoseconds" : "count", wait, flags | DFP_SERIES_TIMED);
    }
    for (int stat = 0; stat < DFP_STAT_COUNT; stat++)
        profile.capture.stats[stat] = get_integer(json_object_get(script, "stats"), dfp_stat_names[stat]);
    for (int custom = 0; custom < 2; custom++)
        json_object_foreach (json_object_get(script, custom ? "custom" : "meta"), key, value)
            dfp_profile_set_meta(&profile, key, json_string_value(value), custom);
    dfp_push(&profile.processes,
             (struct dfp_process){.pid = 101, .name = text_of(script, "thread"), .rank = -1});
}

static int write_profile(const json_t *script, struct dfp_error *err)
{
    const char *path = get_text(script, "path");
    struct place start = {0};
    struct dfp_output out;

    dfp_profile_init(&profile);
    describe_capture(script);
    run_thread(&start, script);
    profile.capture.to_ns = profile.processes.items[1].end_ns = start.join_ns;
    dfp_profile_finish(&profile);
    dfp_make_parents(path);
    int rc = dfp_output_open(&out, path, false, err);
    if (rc >= 0)
        rc = dfp_output_close(&out, dfp_artifact_write(fileno(out.stream), path, &profile, err), err);
    dfp_profile_deinit(&profile);
    return rc;
}

int main(void)
{
    json_t *scripts = json_loadf(stdin, 0, NULL);
    struct dfp_error err = {.cause = "the script is not JSON"};
    int rc = scripts ? 0 : -1;

    each_in(script, scripts) rc = rc < 0 ? rc : write_profile(script, &err);
    if (rc < 0)
        fprintf(stderr, "scripted: %s\n", err.cause);
    json_decref(scripts);
    return rc < 0;
}
