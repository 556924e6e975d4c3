/* Every foreign format's reader, gzip and links; a folder of tests/data/imports steers it to one of them.
 * Whatever is accepted must be a sound profile. */
#include "formats/read/formats.h"

#include <string.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_references(const struct dfp_profile *p)
{
    for (uint32_t i = 1; i < p->stacks.len; i++)
        require(p->stacks.items[i].parent < i && p->stacks.items[i].frame &&
                p->stacks.items[i].frame < p->frames.len);
    dfp_each_row (frame, &p->frames)
        require(frame->function && frame->function < p->functions.len);
    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        require(scope->parent < i && scope->thread < p->threads.len);
        require(scope->start_ns <= scope->end_ns && scope->end_ns <= p->capture.to_ns);
    }
    require(!p->series.len || p->default_series < p->series.len);
    dfp_each (series, &p->series) {
        dfp_each (sample, &series->samples) {
            require(sample->stack && sample->stack < p->stacks.len && sample->time_ns <= p->capture.to_ns);
            require(sample->thread < p->threads.len && sample->scope < p->scopes.len);
        }
    }
}

static void import(const uint8_t *data, size_t size)
{
    struct dfp_profile profile;
    struct dfp_error err = {0};

    if (size >= 8 && (!memcmp(data, "PERFILE2", 8) || !memcmp(data, "2ELIFREP", 8)))
        return; /* perf parses those */
    dfp_profile_init(&profile);
    if (dfp_import(data, size, &profile, &err) == 0) {
        check_references(&profile);
        dfp_profile_finish(&profile);
    } else {
        require(err.code < 0 && *err.cause);
    }
    dfp_profile_deinit(&profile);
}

/* The command that a link is answered with must hold it as one word, for any shell. */
static void answer_link(const char *text)
{
    struct dfp_error err = {0};
    const char *quote = dfp_refuse_link(text, &err) < 0 ? strchr(err.remedy, '\'') : NULL;

    require(!quote || !strcmp(quote + 1 + strcspn(quote + 1, "'\\ \n\033"), "'"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfp_buffer bytes = {0};
    struct dfp_error err;

    import(data, size);
    dfp_buffer_append(&bytes, data, size);
    answer_link(dfp_buffer_text(&bytes));
    if (dfp_gunzip(&bytes, &err) == 0 && bytes.len != size)
        import(bytes.data, bytes.len);
    dfp_buffer_free(&bytes);
    return 0;
}
