#include "render/text/status_line.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"

/* The row that has been taken out of the scrolling region, or 0. */
static int reserved_row;

/* A program that has left line mode, such as an editor, is drawing the whole screen itself. */
static bool may_draw(void)
{
    const char *term = getenv("TERM");
    struct termios mode;

    if (tcgetattr(STDERR_FILENO, &mode) < 0 || !(mode.c_lflag & ICANON) || (term && !strcmp(term, "dumb")))
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

void dfp_status_show(const char *text)
{
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int rows = size.ws_row ? size.ws_row : 24, columns = size.ws_col ? size.ws_col : 80;
    if (reserved_row != rows || !may_draw())
        dfp_status_hide();
    if (rows < 3 || !may_draw())
        return;
    if (!reserved_row) /* down and up again, which scrolls if the cursor was on the last row */
        fprintf(stderr, "\033D\033M" SAVE_CURSOR "\033[1;%dr" RESTORE_CURSOR, rows - 1);
    reserved_row = rows;
    fprintf(stderr, SAVE_CURSOR "\033[%d;1H\033[2K%.*s" RESTORE_CURSOR, rows, columns - 1, text);
}

void dfp_status_hide(void)
{
    if (reserved_row)
        fprintf(stderr, SAVE_CURSOR "\033[%d;1H\033[2K\033[r" RESTORE_CURSOR, reserved_row);
    reserved_row = 0;
}
