#include "prompt.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HISTORY_LINES = 1000 };

#define FUNCTIONS(X)                                                                                         \
    X(el_init) X(el_get) X(el_set) X(el_source) X(el_gets) X(el_end) X(history_init) X(history) X(history_end)

static struct {
#define X(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    FUNCTIONS(X)
#undef X
} edit;

/* It brings three more libraries, which would slow the start of every command. Its number differs by system.
 */
static bool load_libedit(void)
{
    void *library = dlopen("libedit.so.2", RTLD_NOW);
    bool found = library || (library = dlopen("libedit.so.0", RTLD_NOW));

#define X(name) found = found && (edit.name = dlsym(library, #name));
    FUNCTIONS(X)
#undef X
    return found;
}

static const char *prompt_text(EditLine *editor)
{
    struct cli_prompt *prompt;

    edit.el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt->text;
}

void cli_prompt_open(struct cli_prompt *prompt)
{
    HistEvent event;

    *prompt = (struct cli_prompt){0};
    if (!isatty(STDIN_FILENO) || !load_libedit())
        return;
    setlocale(LC_CTYPE, "");
    prompt->editor = edit.el_init("dfprof", stdin, isatty(STDOUT_FILENO) ? stdout : stderr, stderr);
    prompt->history = edit.history_init();
    if (!prompt->editor || !prompt->history)
        dfp_out_of_memory();
    edit.history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
    edit.el_set(prompt->editor, EL_CLIENTDATA, prompt);
    edit.el_set(prompt->editor, EL_PROMPT, prompt_text);
    edit.el_set(prompt->editor, EL_EDITOR, "emacs");
    edit.el_set(prompt->editor, EL_HIST, edit.history, prompt->history);
    edit.el_set(prompt->editor, EL_SIGNAL, 1);
    edit.el_source(prompt->editor, NULL);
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
    const char *line = edit.el_gets(prompt->editor, &count);
    prompt->cancelled = !line && count < 0 && errno == EINTR;
    sigaction(SIGINT, &outer, NULL);
    if (!line) {
        fputc('\n', stderr);
        return prompt->cancelled ? "" : NULL;
    }
    free(prompt->line);
    prompt->line = dfp_format("%.*s", (int)strcspn(line, "\n"), line);
    if (*prompt->line)
        edit.history(prompt->history, &event, H_ENTER, prompt->line);
    return prompt->line;
}

const char *cli_prompt_read(struct cli_prompt *prompt, const char *text)
{
    prompt->text = text;
    if (prompt->editor)
        return edit_line(prompt);

    bool first = !prompt->line;
    fflush(stdout);
    if (isatty(STDIN_FILENO))
        fputs(text, stderr);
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
        edit.el_end(prompt->editor);
        edit.history_end(prompt->history);
    }
    free(prompt->line);
}
