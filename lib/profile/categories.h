/* Decides what each blocked wait was for, from its labels, its stack and its scope. */
#pragma once

#include "profile/profile.h"

/* The profile must have waits. */
void dfp_categorise_waits(struct dfp_profile *profile);
