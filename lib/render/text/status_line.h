/* A line at the foot of the terminal, kept out of the way of what a recorded command prints there. */
#pragma once

/* Does nothing unless stderr is a plain terminal and dfprof is in its foreground. */
void dfp_status_show(const char *text);
void dfp_status_hide(void);
