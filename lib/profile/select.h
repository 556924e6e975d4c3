/* Narrows a profile to what a command's filters ask for. */
#pragma once

#include "base/error.h"
#include "profile/series.h"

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

/* Removes scopes and samples from a finished profile; a filter that leaves nothing is -ENOENT. Paths,
 * functions and threads keep their ids. Scopes that stay keep their exact durations, and one whose parent
 * went has parent 0 under its old path, so a path may have no calls. */
int dfp_profile_select(struct dfp_profile *profile, const struct dfp_filter *filter, struct dfp_error *err);

/* Makes *view show one scope with its descendants. It borrows from the profile, and is only to be read. */
void dfp_profile_view_open(struct dfp_profile *view, const struct dfp_profile *profile, uint32_t scope);
void dfp_profile_view_close(struct dfp_profile *view);

/* How users name functions: a part of the name, or with * or ? a pattern for the whole of it. */
bool dfp_name_matches(const char *name, const char *pattern);
/* Whether a path ends with these names, such as "parse" or "query/parse". */
bool dfp_path_matches(const struct dfp_profile *profile, uint32_t path, const char *names);
