/* A flame graph as one SVG file. Each frame is an <svg> of its own, which clips its text, and is placed in
 * percent, so the picture fills any width with no script. The script only zooms. */
#include "analysis/figures.h"
#include "base/memory.h"
#include "formats/write/stacks.h"

#include <inttypes.h>
#include <string.h>

enum { ROW_PX = 17, HEAD_PX = 52, NAME_BYTES = 160, TOOLTIP_BYTES = 2000, MOST_FRAMES = 50000 };
#define NARROWEST_SHARE 1e-4

static const char STYLE_AND_SCRIPT[] =
    "<style>text { font: 12px sans-serif; fill: #111 } svg svg { cursor: pointer }\n"
    "svg svg rect { stroke: #fff; stroke-opacity: 0.5 }\n"
    "svg svg:hover rect { stroke: #111; stroke-opacity: 1 }</style>\n"
    "<script><![CDATA[\n"
    "const span = frame => frame.dataset.span.split(' ').map(Number);\n"
    "addEventListener('click', event => {\n"
    "  const chosen = event.target.closest('[data-span]');\n"
    "  if (!chosen) return;\n"
    "  const [from, to] = span(chosen);\n"
    "  const place = at => 100 * Math.min(Math.max((at - from) / (to - from), 0), 1);\n"
    "  for (const frame of document.querySelectorAll('[data-span]')) {\n"
    "    const [left, right] = span(frame).map(place);\n"
    "    frame.setAttribute('x', left + '%');\n"
    "    frame.setAttribute('width', right - left + '%');\n"
    "  }\n"
    "});\n"
    "]]></script>\n";

struct flame {
    FILE *out;
    struct dfp_export_stacks stacks;
    const char *unit;
    int64_t narrowest; /* the least weight that is drawn */
    uint32_t deepest;
};

static void put_text(struct flame *f, const char *text, size_t most_bytes)
{
    char *label = dfp_export_label(text, most_bytes);

    for (const char *c = label; *c; c++) {
        if (!strncmp(c, "\xef\xbf\xbe", 3) || !strncmp(c, "\xef\xbf\xbf", 3)) { /* not allowed in XML */
            fputs("\xef\xbf\xbd", f->out);
            c += 2;
        } else if (strchr("<>&", *c)) {
            fprintf(f->out, "&#%d;", *c);
        } else {
            fputc(*c, f->out);
        }
    }
    free(label);
}

/* Warm for code, blue for scopes, grey for what has no name, green for the kernel. */
static void put_colour(const struct flame *f, const struct dfp_call *node)
{
    const char *name = dfp_call_name(&f->stacks, node);
    uint32_t callee = dfp_callee_of(&f->stacks, node), flags = dfp_callee_function(&f->stacks, callee)->flags;
    unsigned shade = (unsigned)(dfp_hash_bytes(name, strlen(name)) % 40);

    if (flags & DFP_FUNCTION_KERNEL)
        fprintf(f->out, "#%02xd8a0", 150 + shade);
    else if (!callee || *name == '[' || flags & DFP_FUNCTION_UNRESOLVED)
        fputs("#d4d4d4", f->out);
    else if (!f->stacks.callees.items[callee].function)
        fprintf(f->out, "#%02xcdf5", 140 + shade);
    else
        fprintf(f->out, "#fa%02x%02x", 150 + 2 * shade, 100 + shade);
}

static void put_frame(struct flame *f, const struct dfp_call *node, int64_t start)
{
    const char *name = node->depth ? dfp_call_name(&f->stacks, node) : "all";
    double percent = 100 / (double)DFP_MAX(f->stacks.tree.calls.items[0].total, 1);

    fprintf(f->out,
            "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-span=\"%" PRId64 " %" PRId64
            "\"><title>",
            (double)start * percent, HEAD_PX + (f->deepest - node->depth) * ROW_PX,
            (double)node->total * percent, ROW_PX - 1, start, start + node->total);
    put_text(f, name, TOOLTIP_BYTES);
    fprintf(f->out, "\ntotal %s (%.2f %%), ", dfp_amount_text((double)node->total, f->unit).text,
            (double)node->total * percent);
    fprintf(f->out, "self %s</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
            dfp_amount_text((double)node->self, f->unit).text);
    put_colour(f, node);
    fputs("\"/><text x=\"4\" y=\"12\">", f->out);
    put_text(f, name, NAME_BYTES);
    fputs("</text></svg>\n", f->out);
}

/* Raises the least weight until a browser can hold the frames. Gives the number left out. */
static uint32_t choose_frames(struct flame *f)
{
    int64_t total = f->stacks.tree.calls.items[0].total;

    for (f->narrowest = DFP_MAX((int64_t)((double)total * NARROWEST_SHARE), 1);; f->narrowest *= 2) {
        uint32_t drawn = f->deepest = 0;
        dfp_each_row (node, &f->stacks.tree.calls) {
            drawn += node->total >= f->narrowest;
            f->deepest = node->total >= f->narrowest ? DFP_MAX(f->deepest, node->depth) : f->deepest;
        }
        if (drawn <= MOST_FRAMES || f->narrowest > total / 4)
            return f->stacks.tree.calls.len - 1 - drawn;
    }
}

static void put_head(struct flame *f, const char *title, const struct dfp_series *series, uint32_t left_out)
{
    char *subtitle = dfp_export_subtitle(f->stacks.profile, series);

    fprintf(f->out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n%s"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"8\" y=\"22\" style=\"font-size: 16px\">",
            HEAD_PX + (f->deepest + 1) * ROW_PX, STYLE_AND_SCRIPT);
    put_text(f, title, NAME_BYTES);
    fputs("</text>\n<text x=\"8\" y=\"40\">", f->out);
    put_text(f, subtitle, NAME_BYTES);
    fputs(". Click a frame to zoom, or the lowest to see all.", f->out);
    if (left_out)
        fprintf(f->out, " %s frames below %s each are not drawn, but count in their callers.",
                dfp_count_text(left_out).text, dfp_amount_text((double)f->narrowest, f->unit).text);
    fputs("</text>\n", f->out);
    free(subtitle);
}

int dfp_svg_write(FILE *out, const struct dfp_profile *profile, const struct dfp_export_options *options,
                  struct dfp_error *err)
{
    const struct dfp_series *series = dfp_export_series(profile, DFP_NO_NEGATIVE_WEIGHTS, err);

    if (!series)
        return err->code;
    struct flame f = {.out = out, .unit = dfp_text(profile, series->unit)};
    dfp_export_stacks_init(&f.stacks, profile, options, DFP_STACKS_BY_NAME);
    dfp_export_sum(&f.stacks, series);
    put_head(&f, dfp_export_title(profile, options), series, choose_frames(&f));

    int64_t *next_start =
        dfp_alloc(f.stacks.tree.calls.len, sizeof *next_start); /* of each node's next child */
    put_frame(&f, f.stacks.tree.calls.items, 0);
    for (uint32_t i = 1; i < f.stacks.tree.calls.len; i++) {
        const struct dfp_call *node = &f.stacks.tree.calls.items[i];
        next_start[i] = next_start[node->parent];
        next_start[node->parent] += node->total;
        if (node->total >= f.narrowest)
            put_frame(&f, node, next_start[i]);
    }
    fputs("</svg>\n", out);
    free(next_start);
    dfp_export_stacks_deinit(&f.stacks);
    return 0;
}
