#include "render/text/lines.h"

#include "render/text/heap.h"

#include <string.h>

void dfp_print_title(FILE *out, const struct dfp_header *header, const char *what)
{
    const struct dfp_series_sum *weight = header->weight;

    dfp_print_styled(out, DFP_BOLD, "%s", what);
    if (weight)
        dfp_print_styled(
            out, DFP_PLAIN, ", by %s: %s%s in all%s%s", weight->name,
            dfp_amount_text(weight->sum == DFP_NO_AMOUNT ? 0 : (double)weight->sum, weight->unit).text,
            strcmp(weight->unit, DFP_UNIT_SAMPLES) ? "" : " samples",
            header->profile->narrowed ? " after the filters" : "",
            weight->series->flags & DFP_SERIES_ESTIMATE ? " (estimated)" : "");
    fputc('\n', out);
    dfp_print_margin_note(out, header);
    fputc('\n', out);
}

void dfp_print_heading(FILE *out, const char *heading, const char *explanation)
{
    fputc('\n', out);
    dfp_print_styled(out, DFP_BOLD, "%s", heading);
    if (explanation)
        dfp_print_styled(out, DFP_DIM, " (%s)", explanation);
    fputc('\n', out);
}

void dfp_print_shown(FILE *out, int64_t shown, int64_t count, const char *noun)
{
    fputc('\n', out);
    dfp_print_styled(out, DFP_DIM, "Showing %s of %s%s.", dfp_count_text(shown).text,
                     dfp_counted(count, noun).text, shown < count ? "; --limit 0 shows all" : "");
    fputc('\n', out);
}

void dfp_append_finding(struct dfp_buffer *out, const struct dfp_finding *finding,
                        const struct dfp_finding *next)
{
    dfp_each (part, &finding->parts)
        dfp_buffer_printf(out, "%s", part->text);
    if (finding->remedy && !(next && next->remedy && !strcmp(finding->remedy, next->remedy)))
        dfp_buffer_printf(out, " %s", finding->remedy);
}

void dfp_print_findings(FILE *out, const struct dfp_findings *findings)
{
    dfp_each (finding, findings) {
        struct dfp_buffer text = {0};
        bool warning = finding->severity == DFP_WARNING;
        dfp_append_finding(&text, finding, finding == dfp_last(findings) ? NULL : finding + 1);
        dfp_print_wrapped(out, warning ? DFP_YELLOW : DFP_CYAN, warning ? "  ! " : "  - ",
                          dfp_buffer_text(&text));
        dfp_buffer_free(&text);
    }
}
