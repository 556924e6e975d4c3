/* `dfprof top --live`. */
#pragma once

#include <stdbool.h>

/* Whether top's arguments ask for it. */
bool cli_wants_live(int argc, char **argv);
int cli_live(int argc, char **argv);
