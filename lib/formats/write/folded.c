/* Folded stacks: "main;parse;next_token 42". */
#include "base/clock.h"
#include "formats/write/stacks.h"
#include "profile/totals.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* The format has no escapes. A line may be taken for a comment by its start, and flamegraph.pl takes a number
 * before the count for a second count. */
static void respell(struct dfp_buffer *name, unsigned places)
{
    char *text = (char *)dfp_buffer_text(name), *space = strrchr(text, ' ');

    for (char *c = text; (c = strchr(c, ';'));)
        *c = ':';
    if (places & DFP_STARTS_A_STACK && (*text == '#' || !strcmp(text, "//") || !strncmp(text, "// ", 3)))
        *text = '_';
    if (places & DFP_ENDS_A_STACK && space && isdigit((unsigned char)space[1]) &&
        !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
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
    dfp_export_respell(&stacks, respell);
    dfp_push(&length_at_depth, 0);
    dfp_each_row (node, &stacks.tree.calls) {
        length_at_depth.len = node->depth;
        line.len = *dfp_last(&length_at_depth);
        if (node->depth > 1)
            dfp_buffer_append(&line, ";", 1);
        dfp_buffer_append(&line, dfp_call_name(&stacks, node), strlen(dfp_call_name(&stacks, node)));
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
