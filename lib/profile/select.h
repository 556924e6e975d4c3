/* Narrows a profile to what a command's filters ask for. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* A zeroed filter keeps everything. */
struct dfp_filter {
    const char *scope;   /* a name, or a path such as "query/parse" */
    dfp_text_array tags; /* KEY=VALUE, or KEY */
    const char *result;
    uint64_t slower_than_ns; /* whole operations */
    const char *thread;      /* a name, a tid or "hottest" */
    uint64_t pid;
    uint64_t from_ns, to_ns;         /* to_ns 0: to the end */
    dfp_text_array include, exclude; /* stacks that hold a matching function */
};

/* Removes scopes and samples from a finished profile. Paths and functions keep their ids. */
int dfp_profile_select(struct dfp_profile *profile, const struct dfp_filter *filter, struct dfp_error *err);
