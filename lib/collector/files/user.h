/* A process that has given up root must not get it back through its collector. */
#pragma once

#include "collector/files/plan.h"

/* Gives the calling thread, for good, only the plan's user's rights to files. It fails if the kernel has not
 * made every change. */
int dfp_act_as_user(const struct dfp_output_plan *plan, struct dfp_error *err);
/* For a child of such a thread, just before its exec. It makes only system calls. */
bool dfp_become_user(const struct dfp_output_plan *plan);
