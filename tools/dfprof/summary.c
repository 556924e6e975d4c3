/* The findings as Markdown, for an issue, a review or an agent. */
#include "analysis/scopes/summary.h"
#include "analysis/findings/findings.h"
#include "answer.h"
#include "balance_text.h"
#include "draw.h"

#include <string.h>

enum { CHAIN_ENDS = 12 };

static int ask(json_t *answer, const struct dfp_profile *profile, const void *limit, struct dfp_error *err)
{
    struct dfp_rollup rollup;

    (void)err;
    dfp_rollup_init(&rollup, profile);
    dfp_set_summary(answer, &rollup, *(const uint64_t *)limit);
    dfp_rollup_deinit(&rollup);
    return 0;
}

static void print_item(const char *label, const char *text)
{
    if (!*text)
        return;
    fputs("- **", stdout);
    cli_print_markdown(stdout, label);
    fputs(":** ", stdout);
    cli_print_markdown(stdout, text);
    putchar('\n');
}

static void print_finding(const char *lead, const json_t *finding, const json_t *next)
{
    char *text = dfp_finding_text(finding, next);

    fputs(lead, stdout);
    cli_print_markdown_start(stdout, text);
    putchar('\n');
    free(text);
}

static void print_findings(const char *heading, json_t *findings, const char *otherwise)
{
    printf("\n## %s\n\n", heading);
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding("- ", json_array_get(findings, i), json_array_get(findings, i + 1));
    if (!json_array_size(findings))
        puts(otherwise);
}

static void print_capture(const json_t *answer)
{
    const json_t *capture = json_object_get(answer, "capture");

    fputs("# Profile", stdout);
    if (dfp_has(capture, "name")) {
        fputs(" of ", stdout);
        cli_print_markdown(stdout, dfp_get_text(capture, "name"));
    }
    puts("\n\n## Capture\n");
    print_item("Command", dfp_get_text(capture, "command"));
    print_item("Imported from", dfp_get_text(capture, "format"));
    dfp_json_each (figure, json_object_get(answer, "headline"))
        print_item(dfp_get_text(figure, "label"), cli_figure_text(figure).text);
    print_item("Filtered",
               dfp_get_flag(capture, "filtered") ? "yes; shares are of what the filters kept" : "");
    dfp_json_each (warning, json_object_get(json_object_get(answer, "quality"), "warnings"))
        print_finding("- **Caution:** ", warning, NULL);
}

/* A summary gets pasted elsewhere, so the host, the user and the folder stay out. */
static void print_settings(const json_t *answer)
{
    static const char *const labels[][2] = {{"cpu_model", "CPU"},
                                            {"cpus", "CPUs"},
                                            {"kernel", "Kernel"},
                                            {"load", "Load average"},
                                            {"stack_bytes", "Stack bytes copied"},
                                            {"kernel_samples", "Kernel sampled"},
                                            {"version", "dfprof"}};
    const json_t *capture = json_object_get(answer, "capture");

    puts("\n## Settings\n");
    printf("- **Sampler:** %s", dfp_get_text(capture, "sampler"));
    if (dfp_has(capture, "sample_hz"))
        printf(", at %ld Hz", dfp_get_integer(capture, "sample_hz"));
    putchar('\n');
    print_item("Weight", dfp_get_text(cli_weight(answer), "name"));
    print_item("Waits", dfp_get_text(capture, "waits_note"));
    dfp_json_each (meta, json_object_get(capture, "meta")) {
        const char *key = dfp_get_text(meta, "key");
        bool custom = dfp_get_flag(meta, "custom");
        if (custom)
            print_item(key, dfp_get_text(meta, "value"));
        for (size_t i = 0; !custom && i < sizeof labels / sizeof *labels; i++)
            if (!strcmp(key, labels[i][0]))
                print_item(labels[i][1], dfp_get_text(meta, "value"));
    }
}

static void print_symbols(json_t *modules)
{
    struct cli_table table = {0};

    if (!json_array_size(modules))
        return;
    puts("\n## Symbol status\n");
    cli_table_column(&table, "Binary", 0);
    cli_table_column(&table, "Symbols", 0);
    cli_table_column(&table, "Self %", CLI_RIGHT);
    cli_table_column(&table, "Unnamed %", CLI_RIGHT);
    cli_table_column(&table, "Remedy", CLI_OPTIONAL);
    dfp_json_each (module, modules) {
        cli_cell_member(&table, module, "name", DFP_COLUMN_TEXT);
        cli_cell_member(&table, module, "symbols", DFP_COLUMN_TEXT);
        cli_cell_member(&table, module, "self_share", DFP_COLUMN_SHARE);
        cli_cell_member(&table, module, "unresolved_share", DFP_COLUMN_SHARE);
        cli_cell_member(&table, module, "remedy", DFP_COLUMN_TEXT);
    }
    cli_table_print_markdown(&table, stdout);
}

static void print_bottleneck(const json_t *answer)
{
    struct cli_table table = {0};

    puts("\n## Main bottleneck\n");
    if (dfp_has(answer, "bottleneck"))
        print_finding("", json_object_get(answer, "bottleneck"), NULL);
    else
        puts("There are no samples or timed scopes to rank.");
    if (json_array_size(json_object_get(answer, "hotspots")) < 2)
        return;
    putchar('\n');
    cli_fill_hotspots(&table, answer);
    cli_table_print_markdown(&table, stdout);
}

/* Only the ends of a long chain. */
static void print_chain(json_t *chain)
{
    size_t len = json_array_size(chain);

    if (len)
        puts("\n## Hottest chain\n\nFrom the root, the heaviest callee each time:\n");
    for (size_t i = 0; i < len; i++) {
        if (i == CHAIN_ENDS && len > 2 * CHAIN_ENDS + 1) {
            printf("- … %zu more …\n", len - 2 * CHAIN_ENDS);
            i = len - CHAIN_ENDS;
        }
        const json_t *function = json_array_get(chain, i);
        printf("- %s ", dfp_percent_text(dfp_get_number(function, "total_share")).text);
        cli_print_markdown(stdout, dfp_get_text(function, "name"));
        putchar('\n');
    }
}

static void print_functions(const json_t *answer)
{
    struct cli_table table = {0};

    if (!json_array_size(json_object_get(answer, "functions")))
        return;
    puts("\n## Hot functions\n");
    cli_fill_functions(&table, answer);
    cli_table_print_markdown(&table, stdout);
}

static void draw(const json_t *answer, const void *limit)
{
    (void)limit;
    print_capture(answer);
    print_settings(answer);
    print_symbols(json_object_get(answer, "modules"));
    print_bottleneck(answer);
    print_chain(json_object_get(answer, "hottest_chain"));
    print_functions(answer);
    cli_print_balance(stdout, json_object_get(answer, "balance"), true);
    print_findings("Findings", json_object_get(answer, "findings"), "Nothing stands out.");
    print_findings("What to measure next", json_object_get(answer, "next"), "Nothing.");
}

int cli_summary(int argc, char **argv)
{
    uint64_t limit = 10;
    const struct cli_option options[] = {
        {"limit", 'n', CLI_COUNT, &limit, "N", "the most functions and binaries to list (10); 0 lists all"},
        {0}};

    return cli_answer(
        &(struct cli_question){.usage = "summary FILE... [options]",
                               .about =
                                   "Writes a page of Markdown: the capture, its main bottleneck, "
                                   "the hottest chain and functions,\nfindings, and what to measure next.\n",
                               .options = options,
                               .draws_quality = true,
                               .ask = ask,
                               .draw = draw,
                               .settings = &limit},
        argc, argv);
}
