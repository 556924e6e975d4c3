/* Chrome's trace events: scopes as spans, and samples in the "samples" and "stackFrames" tables. */
#include "base/clock.h"
#include "base/text.h"
#include "formats/write/stacks.h"
#include "formats/write/timeline.h"

#include <inttypes.h>
#include <string.h>

struct chrome {
    FILE *out;
    struct dfp_timeline timeline;
    const char *separator; /* before the next item of the list being written */
};

static void begin_item(struct chrome *c, uint32_t thread)
{
    const struct dfp_timeline *t = &c->timeline;

    fprintf(c->out, "%s\n{\"pid\":%u,\"tid\":%u", c->separator,
            t->pids[t->profile->threads.items[thread].process], t->tids[thread]);
    c->separator = ",";
}

static void put_name(struct chrome *c, uint32_t thread, const char *of_what, const char *name)
{
    begin_item(c, thread);
    fprintf(c->out, ",\"ph\":\"M\",\"name\":\"%s_name\"", of_what);
    dfp_put_json_text(c->out, ",\"args\":{\"name\":", name);
    fputs("}}", c->out);
}

static void put_names(struct chrome *c)
{
    const struct dfp_profile *p = c->timeline.profile;
    struct dfp_map named = {0};

    for (uint32_t i = 0; i < p->threads.len; i++) {
        uint32_t process = p->threads.items[i].process;
        if (!c->timeline.tids[i])
            continue;
        if (!(*dfp_map_slot(&named, process, 0))++)
            put_name(c, i, "process", dfp_process_name(p, process));
        put_name(c, i, "thread", dfp_thread_name(p, i));
    }
    dfp_map_free(&named);
}

static void begin_event(struct chrome *c, const struct dfp_bar *bar, char phase, uint64_t time_ns)
{
    char *name = dfp_bar_name(&c->timeline, bar);

    begin_item(c, bar->thread);
    fprintf(c->out, ",\"ph\":\"%c\",\"cat\":\"%s\"", phase, dfp_bar_category(&c->timeline, bar));
    dfp_put_json_text(c->out, ",\"name\":", name);
    dfp_put_decimal(c->out, ",\"ts\":", (int64_t)time_ns, DFP_US);
    if (bar->aside)
        fprintf(c->out, ",\"id2\":{\"local\":\"0x%x\"}", bar->order + 1);
    else
        dfp_put_decimal(c->out, ",\"dur\":", (int64_t)(bar->end_ns - bar->start_ns), DFP_US);
    free(name);
}

/* What does not nest on its thread is an async span. */
static void put_bar(struct chrome *c, const struct dfp_bar *bar)
{
    json_t *details = dfp_bar_details(&c->timeline, bar);

    begin_event(c, bar, bar->aside ? 'b' : 'X', bar->start_ns);
    if (json_object_size(details)) {
        fputs(",\"args\":", c->out);
        json_dumpf(details, c->out, JSON_COMPACT | JSON_ENSURE_ASCII);
    }
    fputc('}', c->out);
    if (bar->aside) {
        begin_event(c, bar, 'e', bar->end_ns);
        fputc('}', c->out);
    }
    json_decref(details);
}

static void put_stack_frames(FILE *out, const struct dfp_export_stacks *stacks)
{
    const struct dfp_profile *p = stacks->profile;

    fputs(",\n\"stackFrames\":{", out);
    for (uint32_t i = 1; i < stacks->tree.calls.len; i++) {
        const struct dfp_call *node = &stacks->tree.calls.items[i];
        uint32_t binary =
            p->modules.items[dfp_callee_function(stacks, dfp_callee_of(stacks, node))->module].path;
        fprintf(out, "%s\n\"%u\":", i > 1 ? "," : "", i);
        dfp_put_json_text(out, "{\"name\":", dfp_call_name(stacks, node));
        dfp_put_json_text(out, ",\"category\":", dfp_basename(dfp_text(p, binary)));
        if (node->parent)
            fprintf(out, ",\"parent\":%u", node->parent);
        fputc('}', out);
    }
    fputc('}', out);
}

static void put_samples(struct chrome *c, const struct dfp_export_options *options)
{
    const struct dfp_timeline *t = &c->timeline;
    struct dfp_export_stacks stacks;

    dfp_export_stacks_init(&stacks, t->profile, options, DFP_STACKS_BY_FUNCTION);
    fputs(",\n\"samples\":[", c->out);
    c->separator = "";
    dfp_each (sample, &t->series->samples) {
        if (!sample->weight)
            continue;
        begin_item(c, sample->thread);
        dfp_put_decimal(c->out, ",\"ts\":", (int64_t)sample->time_ns, DFP_US);
        dfp_put_json_text(c->out, ",\"name\":", dfp_text(t->profile, t->series->name));
        fprintf(c->out, ",\"sf\":%u,\"weight\":%" PRId64 "}", dfp_export_place(&stacks, sample),
                sample->weight);
    }
    fputc(']', c->out);
    put_stack_frames(c->out, &stacks);
    dfp_put_json_text(c->out, ",\n\"otherData\":{\"sample_unit\":", dfp_text(t->profile, t->series->unit));
    fputc('}', c->out);
    dfp_export_stacks_deinit(&stacks);
}

/* An import of spans alone weighs them by their own time, and the spans already say that. */
static bool samples_restate_scopes(const struct dfp_timeline *t)
{
    bool all_scoped = !t->timed && t->bars.len && !strcmp(dfp_text(t->profile, t->series->name), "time");

    dfp_each (sample, &t->series->samples)
        all_scoped = all_scoped && sample->scope;
    return all_scoped;
}

int dfp_chrome_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                     struct dfp_error *err)
{
    struct chrome c = {.out = out, .separator = ""};

    if (profile->series.len && !dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err))
        return err->code;
    dfp_timeline_init(&c.timeline, profile, options, false);
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    put_names(&c);
    dfp_each (bar, &c.timeline.bars)
        put_bar(&c, bar);
    fputc(']', out);
    if (c.timeline.series->samples.len && !samples_restate_scopes(&c.timeline)) {
        put_samples(&c, options);
        if (!c.timeline.timed)
            dfp_export_note(options, "the samples have no times, so all are placed at the start");
    }
    fputs("}\n", out);
    dfp_timeline_deinit(&c.timeline);
    return 0;
}
