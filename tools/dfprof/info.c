/* What a profile holds, and how good the capture was. */
#include "render/json/info.h"
#include "render/text/info.h"
#include "view.h"

static const void *analyse(struct dfp_arena *arena, const struct dfp_header *header, const void *settings,
                           struct dfp_error *err)
{
    (void)settings, (void)err;
    return dfp_info_of(arena, header);
}

static void print(FILE *out, const struct dfp_header *header, const void *info)
{
    dfp_print_info(out, header, info);
}

static void set_json(json_t *answer, const struct dfp_header *header, const void *info)
{
    /* Its JSON has a shape of its own, without the common header. */
    json_object_clear(answer);
    dfp_json_set_info(answer, header, info);
}

int cli_info(int argc, char **argv)
{
    const struct cli_view view = {.usage = "info FILE... [options]",
                                  .about = "Shows what a profile holds and how good the capture was: the "
                                           "rate reached, CPU time that got no\n"
                                           "samples, losses, cut stacks and missing names. Several files, or "
                                           "a folder, are read as one run.\n",
                                  .prints_warnings = true,
                                  .analyse = analyse,
                                  .print = print,
                                  .set_json = set_json};

    return cli_show(&view, argc, argv);
}
