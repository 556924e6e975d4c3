/* Text for a terminal: aligned tables and wrapped paragraphs. All text is made printable here. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdio.h>

/* The width that output is laid out for. It is fixed, so that a file gives the same text everywhere. */
enum { DFP_TEXT_WIDTH = 110 };

/* Shown only on a terminal. */
enum dfp_style { DFP_PLAIN, DFP_BOLD, DFP_DIM, DFP_RED, DFP_GREEN, DFP_YELLOW, DFP_CYAN };

enum {
    DFP_LEFT = 0,
    DFP_RIGHT = 1,
    DFP_SHRINK = 2,      /* long cells lose their middle, so that the table fits DFP_TEXT_WIDTH */
    DFP_OPTIONAL = 4,    /* left out when every cell is empty or "-" */
    DFP_INDENTED = 8,    /* indented names, which shrink less, even if the table then does not fit */
    DFP_SHARE_LIST = 16, /* "name 60 %, name 20 %", which loses whole entries before it shrinks */
};

struct dfp_table_cell {
    char *text;
    uint32_t width;
    enum dfp_style style;
};

/* A zeroed table is empty. Add the columns, then the cells, row by row. */
struct dfp_table {
    dfp_u32_array flags; /* by column */
    DFP_ARRAY(struct dfp_table_cell)
    cells; /* the headings are the first row, which is left out if all are "" */
    uint32_t indent;
    uint32_t width; /* to fit, when that is not DFP_TEXT_WIDTH */
};

void dfp_table_column(struct dfp_table *table, const char *heading, uint32_t flags);
void dfp_cell(struct dfp_table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Styles the latest cell. */
void dfp_cell_style(struct dfp_table *table, enum dfp_style style);
/* Prints the table and frees it. */
void dfp_table_print(struct dfp_table *table, FILE *out);
/* The same as a Markdown table. */
void dfp_table_print_markdown(struct dfp_table *table, FILE *out);

void dfp_print_styled(FILE *out, enum dfp_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Prints a paragraph broken at spaces. `lead` starts it, and later lines are indented to match. */
void dfp_print_wrapped(FILE *out, enum dfp_style lead_style, const char *lead, const char *text);
/* Prints text so that Markdown shows it as it is. */
void dfp_print_markdown(FILE *out, const char *text);
/* The same where a line or a list item starts, so that it cannot begin a list or a code block. */
void dfp_print_markdown_start(FILE *out, const char *text);
/* Whether the stream is a terminal that wants colour. */
bool dfp_wants_colour(FILE *stream);
