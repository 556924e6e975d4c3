/* Reads the lines of an interactive session: with editing and history on a terminal, plainly from a pipe. */
#pragma once

#include <histedit.h>
#include <stdbool.h>

struct cli_prompt {
    EditLine *editor; /* NULL when stdin is not a terminal */
    History *history;
    const char *text;
    char *line;
    size_t line_cap;
    bool cancelled; /* the latest line was given up with Ctrl-C, and is "" */
};

void cli_prompt_open(struct cli_prompt *prompt);
/* The next line without its ending, valid until the next call; NULL at the end of input. */
const char *cli_prompt_read(struct cli_prompt *prompt, const char *text);
void cli_prompt_close(struct cli_prompt *prompt);
