#include "sql/source.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

enum { CUSTOM_JSON_LIMIT_BYTES = 16 << 20 };

static void mark_used_stacks(const struct dfp_profile *p, uint32_t *used)
{
    dfp_each (series, &p->series)
        dfp_each (sample, &series->samples)
            used[sample->stack] = 1;
    dfp_each (block, &p->blocks)
        used[block->sample.stack] = 1;
    dfp_each (transition, &p->goroutine_transitions)
        used[transition->stack] = used[transition->origin.stack] = 1;
    dfp_each (metric, &p->go_metrics)
        used[metric->origin.stack] = 1;
    dfp_each (wait, &p->lock_waits)
        used[wait->stack] = used[p->holders.items[wait->holder].stack] = 1;
    used[0] = 0;
}

uint64_t dfp_sql_source_number_stacks(struct dfp_sql_source *source)
{
    const struct dfp_profile *p = &source->profile;
    uint32_t *numbers = dfp_alloc(p->stacks.len, sizeof *numbers), count = 0;
    uint32_t *depths = dfp_alloc(p->stacks.len, sizeof *depths);
    uint64_t frames = 0;

    mark_used_stacks(p, numbers);
    for (uint32_t i = 1; i < p->stacks.len; i++) {
        depths[i] = depths[p->stacks.items[i].parent] + 1;
        if (numbers[i]) {
            numbers[i] = ++count;
            frames += depths[i];
        }
    }
    free(depths);
    free(source->stack_numbers);
    source->stack_numbers = numbers;
    return frames;
}

static int keep_json(struct dfp_sql_source *source, const char *path, struct dfp_buffer *file,
                     struct dfp_error *err)
{
    const char *text = dfp_buffer_text(file);
    size_t mark_len = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    json_error_t problem;
    json_t *value = json_loadb(text + mark_len, file->len - mark_len,
                               JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);

    if (!value)
        return dfp_fail(err, -EBADMSG, "correct it or move it away",
                        "the metadata in %s is not JSON: line %d: %s", path, problem.line, problem.text);
    json_decref(value);
    source->custom_json = dfp_format("%s", text + mark_len);
    return 0;
}

int dfp_sql_source_read_json(struct dfp_sql_source *source, struct dfp_error *err)
{
    char *path = dfp_format("%s.json", source->path);
    struct dfp_buffer file = {0};
    int rc = 0;

    if (!source->custom_json && access(path, F_OK) == 0) {
        rc = dfp_read_file(path, CUSTOM_JSON_LIMIT_BYTES, &file, err);
        if (rc >= 0)
            rc = keep_json(source, path, &file, err);
        else
            err->remedy = "it is read as the profile's metadata, so move it away if it is something else";
    }
    dfp_buffer_free(&file);
    free(path);
    return rc;
}

void dfp_sql_source_deinit(struct dfp_sql_source *source)
{
    dfp_profile_deinit(&source->profile);
    free(source->custom_json);
    free(source->stack_numbers);
}
