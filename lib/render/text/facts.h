/* A line of facts: a label, and a list with commas. */
#pragma once

#include "base/buffer.h"
#include "render/text/table.h"

/* Fill in the first three fields. */
struct dfp_facts {
    FILE *out;
    enum dfp_style label_style;
    struct {
        int indent, width, gap;
    } label;
    struct dfp_buffer text;
};

void dfp_add_fact(struct dfp_facts *facts, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints the line, if it has any facts, and empties it. */
void dfp_print_facts(struct dfp_facts *facts, const char *label);
