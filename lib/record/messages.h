/* What `dfprof record` says of a capture. The caller frees each text. */
#pragma once

#include "record/recording.h"

/* "1,204 samples and 80 scopes in 1.21 s". */
char *dfp_progress_text(const struct dfp_progress *progress);
/* The same for a finished capture, with the file that it wrote if `names_file`. */
char *dfp_recorded_text(const struct dfp_recorded *recorded, bool names_file);
/* The command to type next, or NULL. `in_pieces` is for a capture that rotates its file. */
char *dfp_next_step_text(const struct dfp_recorded *recorded, bool in_pieces);
