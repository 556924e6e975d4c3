/* A restored frame was not in its sample: the binary proves that it was there, as with a tail call. */
#pragma once

#include "analysis/calls/calls.h"

#define DFP_RESTORED_REMARK "restored"

/* A new array that tells, for each call, whether all of its frames are restored. */
bool *dfp_restored_calls(const struct dfp_calls *calls, const struct dfp_profile *profile);
/* For formats with no such flag: gives each restored frame a function of its own, "name [restored]". */
void dfp_rename_restored_frames(struct dfp_profile *profile);
