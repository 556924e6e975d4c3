/* A profile on its way into the tables. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct dfp_sql_source {
    struct dfp_profile profile;
    int64_t profile_id; /* from 1 */
    const char *path;
    bool redacted;      /* so the path loses its folders, and PATH.json is left out */
    bool waits_removed; /* by a filter, so that a thread with no wait was not always running */

    char *custom_json;       /* the text of PATH.json, or NULL */
    uint32_t *stack_numbers; /* by stack: from 1 for those that a row refers to, else 0 */
};

/* Sets stack_numbers, and gives the number of frames in the stacks that got one. */
uint64_t dfp_sql_source_number_stacks(struct dfp_sql_source *source);
/* Sets custom_json when the file exists. */
int dfp_sql_source_read_json(struct dfp_sql_source *source, struct dfp_error *err);
void dfp_sql_source_deinit(struct dfp_sql_source *source);
