#include "render/text/facts.h"

#include "base/memory.h"

#include <stdarg.h>

void dfp_add_fact(struct dfp_facts *facts, const char *format, ...)
{
    va_list args;
    char *fact;

    va_start(args, format);
    if (vasprintf(&fact, format, args) < 0)
        dfp_out_of_memory();
    va_end(args);
    dfp_buffer_printf(&facts->text, "%s%s", facts->text.len ? ", " : "", fact);
    free(fact);
}

void dfp_print_facts(struct dfp_facts *facts, const char *label)
{
    char *lead =
        dfp_format("%*s%-*s%*s", facts->label.indent, "", facts->label.width, label, facts->label.gap, "");

    if (facts->text.len)
        dfp_print_wrapped(facts->out, facts->label_style, lead, dfp_buffer_text(&facts->text));
    dfp_buffer_free(&facts->text);
    free(lead);
}
