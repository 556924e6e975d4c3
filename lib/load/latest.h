/* The latest stretch of a capture that is still being written to a folder, for the live view. The capture is
 * the one whose file changed last. Nothing here waits for a collector. */
#pragma once

#include "load/load.h"

struct dfp_latest_file {
    uint64_t version; /* changes whenever the capture has written more; 0 while there is no file */
    bool being_written;
};

struct dfp_latest_file dfp_latest_file(const char *folder);

struct dfp_latest_request {
    const char *folder;
    uint64_t span_ns;
    uint64_t enough_scopes; /* unless 0, a second or more that holds this many will do instead of the span */
    bool marked; /* the capture is known to have markers, so a stretch without any gets no implicit operations
                  */
};

/* Reads the fewest latest pieces that cover the span, as one finished profile, which is initialised whatever
 * the result. It is -EAGAIN while the capture has written nothing. */
int dfp_load_latest(const struct dfp_latest_request *request, struct dfp_profile *profile,
                    struct dfp_error *err);
/* Where the span begins in that profile; 0 when the whole profile is to be used. */
uint64_t dfp_latest_from_ns(const struct dfp_profile *profile, uint64_t span_ns);
/* Applies the options' filter, folding and weight. A filter that matches nothing now may match in a second,
 * so that only fills *why_empty, whose code is otherwise 0. */
int dfp_narrow_latest(struct dfp_profile *profile, const struct dfp_load_options *options,
                      struct dfp_error *why_empty, struct dfp_error *err);
