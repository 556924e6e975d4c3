/* Starts dfprof-collector so that the caller's wait(), SIGCHLD, pipes and fork handlers never meet it. */
#pragma once

#include "wire/request.h"

/* Where orphans would come back to the caller, a signal-less clone stays on as the collector's parent. */
struct dfp_keeper {
    pid_t pid; /* 0 when there is none */
    void *stacks;
};

/* Finds one of dfprof's files, such as "libexec/dfprof-collector", from where this code was loaded, or under
 * the prefix that it was built for. */
bool dfp_find_installed(const char *relative_path, char path[PATH_MAX]);

/* `settings` are "DFPROF_NAME=value" words that go before the environment's; they end with NULL. Gives the
 * code of the reply to `first`. */
int dfp_launch(const char *const *settings, struct dfp_request *first, struct dfp_reply *reply,
               struct dfp_keeper *keeper);
/* Call it once the capture has ended. */
void dfp_keeper_reap(struct dfp_keeper *keeper);
