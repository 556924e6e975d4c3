/* Locks and their holders in sentences. */
#pragma once

#include "analysis/findings/sentence.h"
#include "analysis/scopes/locks.h"

/* "insert in add_row, which waited for index_lock"; or for the last, "compact in rewrite (blocked in fsync)".
 */
void dfp_say_chain_link(struct dfp_finding *finding, const struct dfp_profile *profile,
                        const dfp_lock_chain *chain, uint32_t link);
/* All the links. */
void dfp_say_holder(struct dfp_finding *finding, const struct dfp_profile *profile,
                    const dfp_lock_chain *chain);
/* "query in lookup" */
void dfp_say_lock_user(struct dfp_finding *finding, const struct dfp_profile *profile,
                       const struct dfp_lock_user *user);
/* " for table_lock, held by compact in rewrite_table" */
void dfp_say_lock(struct dfp_finding *finding, const struct dfp_profile *profile,
                  const struct dfp_contended_lock *lock);

void dfp_find_deadlocks(struct dfp_findings *list, const struct dfp_rollup *rollup);
