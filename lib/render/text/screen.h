/* A whole terminal, through ncurses. The library is loaded only here, so that no other command pays for it.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

enum dfp_line_style { DFP_LINE_PLAIN, DFP_LINE_BOLD, DFP_LINE_DIM, DFP_LINE_SELECTED };

struct dfp_line {
    const char *text;
    enum dfp_line_style style;
};

/* Start it as {.arena = arena}. */
struct dfp_lines {
    struct dfp_line *items;
    uint32_t len, cap;
    struct dfp_arena *arena;
};

/* The text is made printable. */
void dfp_add_line(struct dfp_lines *lines, enum dfp_line_style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct dfp_screen_size {
    uint32_t width, height;
};

/* Any other key is its byte. */
enum {
    DFP_KEY_NONE = 256,
    DFP_KEY_UP,
    DFP_KEY_DOWN,
    DFP_KEY_LEFT,
    DFP_KEY_RIGHT,
    DFP_KEY_ENTER,
    DFP_KEY_ERASE,
    DFP_KEY_ESCAPE,
    DFP_KEY_RESIZE,
    DFP_KEY_HANGUP, /* the terminal has gone */
};

/* Takes over standard input and output, which must be a terminal. Until the screen is closed, a crash or a
 * lack of memory restores the terminal too. Signals that ask the program to end are the caller's to catch
 * first. */
int dfp_screen_open(struct dfp_error *err);
void dfp_screen_close(void);

struct dfp_screen_size dfp_screen_size(void);
/* Shows the lines from the top and the footer at the bottom, each cut at the edge. */
void dfp_screen_show(const struct dfp_lines *lines, const struct dfp_line *footer);
/* Waits for a key for up to this long. */
int dfp_screen_key(int wait_ms);
