#include "render/text/summary.h"

#include "analysis/findings/quality.h"
#include "base/memory.h"
#include "profile/code.h"
#include "render/text/balance.h"
#include "render/text/calls.h"
#include "render/text/lines.h"
#include "render/text/overview.h"

#include <string.h>

enum { CHAIN_ENDS = 12 };

/* Nothing for a text that is NULL or empty. */
static void print_item(FILE *out, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    fputs("- **", out);
    dfp_print_markdown(out, label);
    fputs(":** ", out);
    dfp_print_markdown(out, text);
    fputc('\n', out);
}

static void print_finding(FILE *out, const char *lead, const struct dfp_finding *finding,
                          const struct dfp_finding *next)
{
    struct dfp_buffer text = {0};

    dfp_append_finding(&text, finding, next);
    fputs(lead, out);
    dfp_print_markdown_start(out, dfp_buffer_text(&text));
    fputc('\n', out);
    dfp_buffer_free(&text);
}

static void print_findings(FILE *out, const char *heading, const struct dfp_findings *findings)
{
    fprintf(out, "\n## %s\n\n", heading);
    dfp_each (finding, findings)
        print_finding(out, "- ", finding, finding == dfp_last(findings) ? NULL : finding + 1);
    if (!findings->len)
        fputs("Nothing stands out.\n", out);
}

static void print_capture(FILE *out, const struct dfp_header *header, const struct dfp_overview *overview)
{
    const struct dfp_profile *p = header->profile;
    const char *name = dfp_title(p);

    fputs("# Profile", out);
    if (name) {
        fputs(" of ", out);
        dfp_print_markdown(out, name);
    }
    fputs("\n\n## Capture\n\n", out);
    print_item(out, "Command", dfp_profile_meta(p, "command", false));
    print_item(out, "Imported from", dfp_profile_meta(p, "format", false));
    dfp_each (figure, &overview->headline)
        print_item(out, figure->label, dfp_amount_text((double)figure->value, figure->unit).text);
    print_item(out, "Filtered", p->narrowed ? "yes; shares are of what the filters kept" : NULL);
    dfp_each (warning, &header->warnings)
        print_finding(out, "- **Caution:** ", warning, NULL);
}

/* A summary gets pasted elsewhere, so the host, the user and the folder stay out. */
static void print_settings(FILE *out, const struct dfp_header *header)
{
    static const char *const labels[][2] = {{"cpu_model", "CPU"},
                                            {"cpus", "CPUs"},
                                            {"kernel", "Kernel"},
                                            {"load", "Load average"},
                                            {"stack_bytes", "Stack bytes copied"},
                                            {"kernel_samples", "Kernel sampled"},
                                            {"version", "dfprof"}};
    struct dfp_buffer rate = {0};
    const struct dfp_profile *p = header->profile;

    dfp_append_rate(&rate, header);
    fprintf(out, "\n## Settings\n\n- **Sampler:** %s%s%s\n", dfp_sampler_name(p->capture.sampler),
            rate.len ? "," : "", dfp_buffer_text(&rate));
    dfp_buffer_free(&rate);
    print_item(out, "Weight", header->weight ? header->weight->name : NULL);
    print_item(out, "Waits", dfp_waits_note(p));
    dfp_each (meta, &p->meta) {
        const char *key = dfp_text(p, meta->key);
        if (meta->custom)
            print_item(out, key, dfp_text(p, meta->value));
        for (size_t i = 0; !meta->custom && i < DFP_COUNT(labels); i++)
            if (!strcmp(key, labels[i][0]))
                print_item(out, labels[i][1], dfp_text(p, meta->value));
    }
}

static void print_symbols(FILE *out, const struct dfp_profile *p, const struct dfp_modules *modules)
{
    struct dfp_table table = {0};

    if (!modules->rows.len)
        return;
    fputs("\n## Symbol status\n\n", out);
    dfp_table_column(&table, "Binary", 0);
    dfp_table_column(&table, "Symbols", 0);
    dfp_table_column(&table, "Self %", DFP_RIGHT);
    dfp_table_column(&table, "Unnamed %", DFP_RIGHT);
    dfp_table_column(&table, "Remedy", DFP_OPTIONAL);
    dfp_each (module, &modules->rows) {
        dfp_cell_text(&table, dfp_module_label(p, module->module));
        dfp_cell_text(&table, module->symbols);
        dfp_cell_share(&table, module->weight.self_share);
        dfp_cell_share(&table, module->unresolved_share);
        dfp_cell_text(&table, module->remedy);
    }
    dfp_table_print_markdown(&table, out);
}

static void print_bottleneck(FILE *out, const struct dfp_summary *summary)
{
    struct dfp_table table = {0};

    fputs("\n## Main bottleneck\n\n", out);
    if (summary->bottleneck)
        print_finding(out, "", summary->bottleneck, NULL);
    else
        fputs("There are no samples or timed scopes to rank.\n", out);
    if (summary->overview.hotspots.len < 2)
        return;
    fputc('\n', out);
    dfp_table_of_hotspots(&table, &summary->overview.hotspots);
    dfp_table_print_markdown(&table, out);
}

/* Only the ends of a long chain. */
static void print_chain(FILE *out, const struct dfp_profile *p, const dfp_function_rows *chain)
{
    if (chain->len)
        fputs("\n## Hottest chain\n\nFrom the root, the heaviest callee each time:\n\n", out);
    for (uint32_t i = 0; i < chain->len; i++) {
        if (i == CHAIN_ENDS && chain->len > 2 * CHAIN_ENDS + 1) {
            fprintf(out, "- … %u more …\n", chain->len - 2 * CHAIN_ENDS);
            i = chain->len - CHAIN_ENDS;
        }
        fprintf(out, "- %s ", dfp_percent_text(chain->items[i].weight.total_share).text);
        dfp_print_markdown(out, dfp_function_label(p, chain->items[i].function));
        fputc('\n', out);
    }
}

static void print_functions(FILE *out, const struct dfp_header *header, const dfp_function_rows *functions)
{
    struct dfp_table table = {0};

    if (!functions->len)
        return;
    fputs("\n## Hot functions\n\n", out);
    dfp_table_of_functions(&table, header, functions);
    dfp_table_print_markdown(&table, out);
}

void dfp_print_summary(FILE *out, const struct dfp_header *header, const struct dfp_summary *summary)
{
    print_capture(out, header, &summary->overview);
    print_settings(out, header);
    print_symbols(out, header->profile, summary->modules);
    print_bottleneck(out, summary);
    print_chain(out, header->profile, &summary->hottest_chain);
    print_functions(out, header, &summary->functions);
    dfp_print_balance(out, summary->overview.balance, true);
    print_findings(out, "Findings", &summary->overview.findings);
    print_findings(out, "What to measure next", &summary->next);
}
