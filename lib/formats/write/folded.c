/* Folded stacks: "main;parse;next_token 42". */
#include "base/clock.h"
#include "base/text.h"
#include "formats/write/stacks.h"
#include "profile/totals.h"

#include <inttypes.h>
#include <string.h>

/* The format has no escapes, and a line that starts with # is a comment. */
static void append_frame(struct dfp_buffer *line, const char *name)
{
    size_t start = line->len;

    dfp_text_printable(line, name);
    for (uint8_t *c = line->data + start; c < line->data + line->len; c++)
        *c = *c == ';' ? ':' : *c;
    if (!start && *name == '#')
        line->data[0] = '_';
}

int dfp_folded_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                     struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_ANY_WEIGHTS, err);
    if (!series)
        return err->code;

    bool in_microseconds = profile->capture.sampler != DFP_SAMPLER_IMPORTED &&
                           dfp_has_unit(profile, series, DFP_UNIT_NANOSECONDS);
    int64_t step = in_microseconds ? (int64_t)DFP_US : 1;
    int64_t carried = step / 2; /* passed from line to line, so that rounding keeps the total */
    struct dfp_export_stacks stacks;
    struct dfp_buffer line = {0};
    dfp_u64_array length_at_depth = {0};

    dfp_export_stacks_init(&stacks, profile, options, DFP_STACKS_BY_NAME);
    dfp_export_sum(&stacks, series);
    dfp_push(&length_at_depth, 0);
    dfp_each_row (node, &stacks.tree.calls) {
        length_at_depth.len = node->depth;
        line.len = *dfp_last(&length_at_depth);
        if (node->depth > 1)
            dfp_buffer_append(&line, ";", 1);
        append_frame(&line, dfp_call_name(&stacks, node));
        dfp_push(&length_at_depth, line.len);

        carried += node->self % step;
        int64_t weight = node->self / step + carried / step;
        carried %= step;
        if (weight)
            fprintf(out, "%s %" PRId64 "\n", dfp_buffer_text(&line), weight);
    }
    dfp_array_free(&length_at_depth);
    dfp_buffer_free(&line);
    dfp_export_stacks_deinit(&stacks);
    return 0;
}
