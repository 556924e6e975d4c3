#include "render/text/overview.h"

#include "base/memory.h"
#include "render/text/balance.h"
#include "render/text/calls.h"
#include "render/text/lines.h"
#include "render/text/locks.h"
#include "render/text/waits.h"

#include <string.h>

enum { COMMAND_BYTES = 200 };

void dfp_append_rate(struct dfp_buffer *out, const struct dfp_header *header)
{
    if (header->missed_rate)
        dfp_buffer_printf(out, " at %.0f Hz, not the %u asked for", header->reached_hz,
                          header->profile->capture.sample_hz);
    else if (header->profile->capture.sample_hz)
        dfp_buffer_printf(out, " at %u Hz", header->profile->capture.sample_hz);
}

static void print_attribution(FILE *out, const struct dfp_header *header)
{
    const struct dfp_capture *capture = &header->profile->capture;
    const struct dfp_sample_totals *sums = &header->totals.samples;
    const struct dfp_named_amount kinds[] = {{"attributed", sums->attributed},
                                             {"ambiguous", sums->ambiguous},
                                             {"unattributed", sums->unattributed},
                                             {"truncated", sums->truncated},
                                             {"unresolved", sums->unresolved}};
    int64_t lost = capture->stats[DFP_STAT_LOST_SAMPLES];
    struct dfp_buffer text = {0};

    if (dfp_profile_meta(header->profile, "format", false) || !sums->total)
        return;
    dfp_buffer_printf(&text, "Sampled by %s", dfp_sampler_name(capture->sampler));
    dfp_append_rate(&text, header);
    for (size_t i = 0, said = 0; i < DFP_COUNT(kinds); i++) {
        double share = dfp_share(kinds[i].amount, sums->total);
        if (share > 0)
            dfp_buffer_printf(&text, "%s %s %s", said++ ? "," : ":", dfp_percent_text(share).text,
                              kinds[i].name);
    }
    if (lost >= 0)
        dfp_buffer_printf(&text, "; %s lost%s", lost ? dfp_count_text(lost).text : "none",
                          lost && header->profile->narrowed ? " in the whole capture" : "");
    dfp_print_wrapped(out, DFP_PLAIN, "  ", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
}

void dfp_print_capture(FILE *out, const struct dfp_header *header, const struct dfp_overview *overview)
{
    const struct dfp_profile *p = header->profile;
    const char *name = dfp_title(p), *format = dfp_profile_meta(p, "format", false);
    struct dfp_buffer text = {0};

    name = name ? name : dfp_profile_meta(p, "command", false);
    if (name && *name)
        dfp_print_styled(out, DFP_BOLD, "Profile of %.*s%s", COMMAND_BYTES, name,
                         strlen(name) > COMMAND_BYTES ? "…" : "");
    else
        dfp_print_styled(out, DFP_BOLD, "Profile");
    if (format)
        dfp_print_styled(out, DFP_PLAIN, " (%s)", format);
    fputs(p->narrowed ? ", filtered\n" : "\n", out);
    dfp_each (figure, &overview->headline)
        dfp_buffer_printf(&text, "%s%s %s", text.len ? " · " : "", figure->label,
                          dfp_amount_text((double)figure->value, figure->unit).text);
    if (text.len)
        dfp_print_wrapped(out, DFP_PLAIN, "  ", dfp_buffer_text(&text));
    dfp_buffer_free(&text);
    print_attribution(out, header);
    dfp_print_findings(out, &header->warnings);
    fputc('\n', out);
}

void dfp_table_of_hotspots(struct dfp_table *table, const dfp_hotspots *hotspots)
{
    struct dfp_buffer text = {0};

    dfp_table_column(table, "Time", DFP_RIGHT);
    dfp_table_column(table, "%", DFP_RIGHT);
    dfp_table_column(table, "Calls", DFP_RIGHT);
    dfp_table_column(table, "A call", DFP_RIGHT);
    dfp_table_column(table, "Where", DFP_SHRINK);
    dfp_table_column(table, "Mostly in", DFP_SHRINK | DFP_SHARE_LIST | DFP_OPTIONAL);
    dfp_each (hotspot, hotspots) {
        dfp_cell_time(table, hotspot->time_ns);
        dfp_cell_share(table, hotspot->share);
        dfp_cell_count(table, hotspot->calls);
        dfp_cell_time(table, hotspot->per_call_ns);
        dfp_cell(table, "%s%s", hotspot->name, hotspot->own ? " (own)" : "");
        dfp_cell_style(table, DFP_CYAN);
        if (hotspot->verdict)
            dfp_append_finding(&text, &hotspot->verdict->words, NULL);
        dfp_cell_take(table, &text);
    }
}

void dfp_print_first_view(FILE *out, const struct dfp_header *header, const struct dfp_first_view *view)
{
    const struct dfp_overview *overview = &view->overview;
    struct dfp_table hotspots = {.indent = 2}, functions = {.indent = 2};

    if (overview->marked && overview->hotspots.len > 1) {
        dfp_print_heading(out, "Hotspots", "time that is in no deeper phase");
        dfp_table_of_hotspots(&hotspots, &overview->hotspots);
        dfp_table_print(&hotspots, out);
    }
    if (view->functions && view->functions->len) {
        dfp_print_heading(out, "Heaviest functions", "'dfprof top' lists more");
        dfp_table_of_functions(&functions, header, view->functions);
        dfp_table_print(&functions, out);
    }
    if (view->blocking)
        dfp_print_wait_places(out, header->profile, view->blocking,
                              "the heaviest program; % of its threads' time");
    if (overview->locks && overview->locks->notable)
        dfp_print_contention(out, header->profile, overview->locks);
    dfp_print_balance(out, overview->balance, false);
    if (overview->findings.len) {
        dfp_print_heading(out, "Findings", NULL);
        dfp_print_findings(out, &overview->findings);
    }
}
