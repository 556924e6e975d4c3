/* Linked into libdfprof-preload.so alone: its copy of the client starts a capture even with no variable set.
 */
#include "client/copies.h"

const bool dfp_is_preload = true;
