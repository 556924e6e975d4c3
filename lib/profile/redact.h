/* Removes what identifies a machine and its user, before a profile is shared. */
#pragma once

#include "profile/profile.h"

/* Removes the host, the user, directories and command arguments from every table of a finished profile, and
 * from its strings. Files and programs keep their base names. Rows keep their ids; text ids change, and
 * earlier dfp_text() pointers end. */
void dfp_profile_redact(struct dfp_profile *profile);
