#include "render/text/probes.h"

#include "base/memory.h"
#include "base/text.h"
#include "render/text/table.h"

enum { FUNCTIONS_SHOWN = 200 };

static void print_static_probes(FILE *out, const struct dfp_probe_listing *listing)
{
    struct dfp_table table = {0};
    struct dfp_buffer arguments = {0};

    dfp_table_column(&table, "Static probe", DFP_LEFT);
    dfp_table_column(&table, "Places", DFP_RIGHT);
    dfp_table_column(&table, "File", DFP_LEFT);
    dfp_table_column(&table, "Arguments", DFP_LEFT);
    dfp_each (probe, &listing->probes) {
        arguments.len = 0;
        for (uint32_t i = 0; i < probe->arguments.len; i++)
            dfp_buffer_printf(&arguments, "%sarg%u %s", i ? ", " : "", i, probe->arguments.items[i]);
        dfp_cell(&table, "%s", probe->point);
        dfp_cell(&table, "%u", probe->places);
        dfp_cell(&table, "%s", dfp_basename(probe->file));
        dfp_cell(&table, "%s", arguments.len ? dfp_buffer_text(&arguments) : "-");
    }
    dfp_table_print(&table, out);
    dfp_buffer_free(&arguments);
    fputc('\n', out);
}

static void print_line(FILE *out, const char *text)
{
    fputs("  ", out);
    dfp_text_print(out, text);
    fputc('\n', out);
}

static void print_functions(FILE *out, const struct dfp_probe_listing *listing)
{
    dfp_print_styled(out, DFP_BOLD, "Functions");
    fputc('\n', out);
    for (uint32_t i = 0; i < DFP_MIN(listing->functions.len, FUNCTIONS_SHOWN); i++)
        print_line(out, listing->functions.items[i].point);
    if (listing->functions.len > FUNCTIONS_SHOWN)
        fprintf(out, "  and %u more, which --json lists\n", listing->functions.len - FUNCTIONS_SHOWN);
    fputc('\n', out);
}

void dfp_print_probes(FILE *out, const struct dfp_probe_listing *listing, const char *pattern,
                      const char *command)
{
    if (listing->probes.len)
        print_static_probes(out, listing);
    if (listing->pairs.len) {
        dfp_print_styled(out, DFP_BOLD, "Pairs, for --operation or --phase");
        fputc('\n', out);
        dfp_each (pair, &listing->pairs)
            print_line(out, *pair);
        fputc('\n', out);
    }
    if (listing->functions.len)
        print_functions(out, listing);
    if (!listing->probes.len && !listing->functions.len)
        fputs(pattern ? "No static probe or function matches.\n" : "There are no static probes.\n", out);
    if (!pattern)
        fputs("To list functions, add a part of a name, or '*' for all.\n", out);
    if (listing->is_stripped)
        fputs("The program is stripped, so only its exported functions are known; install its debug file for "
              "the rest.\n",
              out);
    if (command) {
        fputs("To record:\n", out);
        print_line(out, command);
    }
}
