#include "render/text/screen.h"

#include "base/memory.h"
#include "base/text.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define LIBRARY "libncursesw.so.6"

/* As X(name). */
/* clang-format off */
#define CURSES_FUNCTIONS(X)                                                                                  \
    X(newterm)                                                                                               \
    X(delscreen) X(endwin) X(cbreak) X(noecho) X(keypad) X(nodelay) X(curs_set) X(set_escdelay) X(tigetstr)  \
    X(getmaxx) X(getmaxy) X(werase) X(wattrset) X(mvwinsnstr) X(wrefresh) X(wgetch)
/* clang-format on */

enum { ESCAPE = 27, DELETE = 127, ESCAPE_DELAY_MS = 50 };

static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

static struct {
#define X(name) __typeof__(name) *name;
    CURSES_FUNCTIONS(X)
#undef X
    WINDOW **stdscr;
} curses;

/* What a signal handler needs to undo the screen without the library. */
static struct {
    SCREEN *screen;
    struct termios modes;
    char undo[256];
    size_t undo_len;
    struct sigaction on_crash[DFP_COUNT(crashes)];
} terminal;

void dfp_add_line(struct dfp_lines *lines, enum dfp_line_style style, const char *format, ...)
{
    struct dfp_buffer valid = {0}, printable = {0};
    va_list args;

    va_start(args, format);
    const char *text = dfp_arena_vformat(lines->arena, format, args);
    va_end(args);
    dfp_text_repair(&valid, text, strlen(text));
    dfp_text_printable(&printable, dfp_buffer_text(&valid));
    dfp_add(lines->arena, lines,
            (struct dfp_line){dfp_arena_adopt(lines->arena, (char *)dfp_buffer_text(&printable)), style});
    dfp_buffer_free(&valid);
}

static bool load_curses(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);

#define X(name) &&(*(void **)&curses.name = dlsym(library, #name))
    return library CURSES_FUNCTIONS(X) X(stdscr);
#undef X
}

/* It is safe in a signal handler. */
static void restore_in_haste(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    (void)!write(STDOUT_FILENO, terminal.undo, terminal.undo_len);
}

static void release_crashes(void)
{
    for (size_t i = 0; i < DFP_COUNT(crashes); i++)
        sigaction(crashes[i], &terminal.on_crash[i], NULL);
}

static void on_crash(int signal)
{
    restore_in_haste();
    release_crashes();
    raise(signal);
}

static void prepare_for_crashes(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

    for (size_t i = 0; i < DFP_COUNT(capabilities); i++) {
        const char *codes = curses.tigetstr(capabilities[i]);
        size_t len = codes ? strcspn(codes, "$") : 0; /* "$<2>" asks for a delay */
        if (len && terminal.undo_len + len <= sizeof terminal.undo) {
            memcpy(terminal.undo + terminal.undo_len, codes, len);
            terminal.undo_len += len;
        }
    }
    for (size_t i = 0; i < DFP_COUNT(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, &terminal.on_crash[i]);
    dfp_before_out_of_memory = restore_in_haste;
}

int dfp_screen_open(struct dfp_error *err)
{
    if (!load_curses())
        return dfp_fail(err, -ENOENT, "install libncursesw6", "cannot load " LIBRARY);
    tcgetattr(STDIN_FILENO, &terminal.modes);
    setlocale(LC_CTYPE, "C.UTF-8"); /* all of dfprof's output is UTF-8 */
    terminal.screen = curses.newterm(NULL, stdout, stdin);
    if (!terminal.screen)
        return dfp_fail(err, -ENOTTY, "set TERM", "ncurses does not know this terminal");
    prepare_for_crashes();
    if (!curses.tigetstr("cup")) {
        dfp_screen_close();
        return dfp_fail(err, -ENOTTY, "set TERM", "this terminal cannot move its cursor");
    }
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.set_escdelay(ESCAPE_DELAY_MS);
    curses.keypad(*curses.stdscr, true);
    curses.nodelay(*curses.stdscr, true);
    return 0;
}

void dfp_screen_close(void)
{
    curses.endwin();
    curses.delscreen(terminal.screen);
    release_crashes();
    dfp_before_out_of_memory = NULL;
}

struct dfp_screen_size dfp_screen_size(void)
{
    return (struct dfp_screen_size){(uint32_t)curses.getmaxx(*curses.stdscr),
                                    (uint32_t)curses.getmaxy(*curses.stdscr)};
}

/* Inserted text, unlike added text, is cut at the edge and never wraps. */
static void put_line(uint32_t row, const struct dfp_line *line)
{
    static const int attributes[] = {
        [DFP_LINE_BOLD] = A_BOLD, [DFP_LINE_DIM] = A_DIM, [DFP_LINE_SELECTED] = A_REVERSE};

    curses.wattrset(*curses.stdscr, attributes[line->style]);
    curses.mvwinsnstr(*curses.stdscr, (int)row, 0, line->text, -1);
}

void dfp_screen_show(const struct dfp_lines *lines, const struct dfp_line *footer)
{
    uint32_t last = dfp_screen_size().height - 1;

    curses.werase(*curses.stdscr);
    for (uint32_t row = 0; row < DFP_MIN(lines->len, last); row++)
        put_line(row, &lines->items[row]);
    put_line(last, footer);
    curses.wrefresh(*curses.stdscr);
}

static int translate(int key)
{
    static const int keys[][2] = {
        {KEY_UP, DFP_KEY_UP},       {KEY_DOWN, DFP_KEY_DOWN},       {KEY_LEFT, DFP_KEY_LEFT},
        {KEY_RIGHT, DFP_KEY_RIGHT}, {KEY_ENTER, DFP_KEY_ENTER},     {'\n', DFP_KEY_ENTER},
        {'\r', DFP_KEY_ENTER},      {KEY_BACKSPACE, DFP_KEY_ERASE}, {DELETE, DFP_KEY_ERASE},
        {'\b', DFP_KEY_ERASE},      {ESCAPE, DFP_KEY_ESCAPE},       {KEY_RESIZE, DFP_KEY_RESIZE}};

    for (size_t i = 0; i < DFP_COUNT(keys); i++)
        if (key == keys[i][0])
            return keys[i][1];
    return key >= 0 && key < DFP_KEY_NONE ? key : DFP_KEY_NONE;
}

/* The library may hold keys that it has read already, so it is asked first. */
int dfp_screen_key(int wait_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int key = curses.wgetch(*curses.stdscr);

    if (key != ERR)
        return translate(key);
    if (poll(&input, 1, wait_ms) > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL))
        return DFP_KEY_HANGUP;
    return translate(curses.wgetch(*curses.stdscr));
}
