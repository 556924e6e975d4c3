/* Text for a terminal: aligned tables and wrapped paragraphs. All text is made printable here. */
#pragma once

#include "base/array.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* The width that output is laid out for. It is fixed, so that a file gives the same text everywhere. */
enum { CLI_WIDTH = 110 };

/* Shown only on a terminal. */
enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_DIM, CLI_RED, CLI_GREEN, CLI_YELLOW, CLI_CYAN };

enum {
    CLI_LEFT = 0,
    CLI_RIGHT = 1,
    CLI_SHRINK = 2,   /* long cells lose their middle, so that the table fits CLI_WIDTH */
    CLI_OPTIONAL = 4, /* left out when every cell is empty or "-" */
    CLI_TREE = 8,     /* indented names, which shrink less, even if the table then does not fit */
    CLI_SHARES = 16,  /* "name 60 %, name 20 %", which loses whole entries before it shrinks */
};

struct cli_cell {
    char *text;
    uint32_t width;
    enum cli_style style;
};

/* A zeroed table is empty. Add the columns, then the cells, row by row. */
struct cli_table {
    dfp_u32_array flags;              /* by column */
    DFP_ARRAY(struct cli_cell) cells; /* the headings are the first row, which is left out if all are "" */
    uint32_t indent;
};

void cli_table_column(struct cli_table *table, const char *heading, uint32_t flags);
void cli_table_cell(struct cli_table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Styles the latest cell. */
void cli_table_style(struct cli_table *table, enum cli_style style);
/* Prints the table and frees it. */
void cli_table_print(struct cli_table *table, FILE *out);
/* The same as a Markdown table. */
void cli_table_print_markdown(struct cli_table *table, FILE *out);

void cli_print_styled(FILE *out, enum cli_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Prints a paragraph broken at spaces. `lead` starts it, and later lines are indented to match. */
void cli_print_wrapped(FILE *out, enum cli_style lead_style, const char *lead, const char *text);
/* Prints text so that Markdown shows it as it is. */
void cli_print_markdown(FILE *out, const char *text);
/* The same where a line or a list item starts, so that it cannot begin a list or a code block. */
void cli_print_markdown_start(FILE *out, const char *text);
/* Prints JSON that is safe for a terminal too, and a newline. */
void cli_print_json(FILE *out, const json_t *value);
