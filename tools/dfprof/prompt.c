#include "prompt.h"

#include "base/memory.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HISTORY_LINES = 1000 };

static const char *prompt_text(EditLine *editor)
{
    struct cli_prompt *prompt;

    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt->text;
}

void cli_prompt_open(struct cli_prompt *prompt)
{
    HistEvent event;

    *prompt = (struct cli_prompt){0};
    if (!isatty(STDIN_FILENO))
        return;
    setlocale(LC_CTYPE, "");
    prompt->editor = el_init("dfprof", stdin, isatty(STDOUT_FILENO) ? stdout : stderr, stderr);
    prompt->history = history_init();
    if (!prompt->editor || !prompt->history)
        dfp_out_of_memory();
    history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
    el_set(prompt->editor, EL_CLIENTDATA, prompt);
    el_set(prompt->editor, EL_PROMPT, prompt_text);
    el_set(prompt->editor, EL_EDITOR, "emacs");
    el_set(prompt->editor, EL_HIST, history, prompt->history);
    el_set(prompt->editor, EL_SIGNAL, 1);
    el_source(prompt->editor, NULL);
}

static void only_interrupt_the_read(int number)
{
    (void)number;
}

static const char *edit_line(struct cli_prompt *prompt)
{
    struct sigaction outer;
    HistEvent event;
    int count;

    fflush(stdout);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = only_interrupt_the_read}, &outer);
    const char *line = el_gets(prompt->editor, &count);
    prompt->cancelled = !line && count < 0 && errno == EINTR;
    sigaction(SIGINT, &outer, NULL);
    if (!line) {
        fputc('\n', stderr);
        return prompt->cancelled ? "" : NULL;
    }
    free(prompt->line);
    prompt->line = dfp_format("%.*s", (int)strcspn(line, "\n"), line);
    if (*prompt->line)
        history(prompt->history, &event, H_ENTER, prompt->line);
    return prompt->line;
}

const char *cli_prompt_read(struct cli_prompt *prompt, const char *text)
{
    prompt->text = text;
    if (prompt->editor)
        return edit_line(prompt);

    bool first = !prompt->line;
    fflush(stdout);
    ssize_t len = getline(&prompt->line, &prompt->line_cap, stdin);
    if (len < 0)
        return NULL;
    while (len && (prompt->line[len - 1] == '\n' || prompt->line[len - 1] == '\r'))
        prompt->line[--len] = 0;
    return prompt->line + (first && !strncmp(prompt->line, "\xef\xbb\xbf", 3) ? 3 : 0);
}

void cli_prompt_close(struct cli_prompt *prompt)
{
    if (prompt->editor) {
        el_end(prompt->editor);
        history_end(prompt->history);
    }
    free(prompt->line);
}
