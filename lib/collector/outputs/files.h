/* The main thread's view of the spools that write the files. It never waits for one: it looks how far each
 * has got, and keeps every deadline. A deadline runs only while something depends on the spool, and starts
 * again whenever the spool, or the encoder that the spool waits for, makes progress. */
#pragma once

#include "collector/capture/capture.h"
#include "collector/write/encoder.h"

struct dfp_live_file {
    struct dfp_spool *spool;
    struct dfp_spool_state state;        /* at the latest look */
    uint64_t steps_asked, steps_in_time; /* and done before it was given up */
    uint64_t progress, idle_ns, looked_ns;
    uint32_t waiters;
    bool closing; /* its last step has been asked for */
    bool given_up, blames_encoder;
};

/* A wait for all the steps that a file had been asked for. It keeps the file from being freed. */
struct dfp_file_wait {
    struct dfp_live_file *file;
    uint64_t steps;
};

struct dfp_files {
    struct dfp_live_capture *capture;
    struct dfp_emitter *emitter;
    struct dfp_encoder *encoder;

    DFP_ARRAY(struct dfp_live_file *) all;
    int wake;
};

/* `epoll` is given a descriptor that wakes the loop when a spool has news. */
void dfp_files_init(struct dfp_files *files, int epoll);
/* Waits until every file is finished or given up. */
void dfp_files_deinit(struct dfp_files *files);

/* Begins to open an output's files, as the peer's user. The opening is its first step. */
int dfp_file_open(struct dfp_files *files, const struct dfp_request *request, const struct ucred *peer,
                  struct dfp_file_wait *opening, struct dfp_error *err);
/* For a file that no output is to have after all. It leaves nothing behind. */
void dfp_file_give_up(struct dfp_live_file *file);

/* Looks at every spool, and passes on its warnings. Says whether any that is waited for has made progress. */
bool dfp_files_look(struct dfp_files *files);
/* Sleeps until a spool has news, or for a moment. Only for when there are no rings to read. */
void dfp_files_pause(const struct dfp_files *files);

struct dfp_file_wait dfp_file_wait_begin(struct dfp_live_file *file);
/* As of the latest look: the steps are done, or the deadline has passed. */
bool dfp_file_wait_is_over(const struct dfp_file_wait *wait);
/* Ends a wait that is over, and gives the code of result->failure. */
int dfp_file_wait_end(struct dfp_file_wait *wait, struct dfp_spool_result *result);
/* Waits, and then does the same. Only for when there are no rings to read. */
int dfp_file_wait_out(struct dfp_files *files, struct dfp_file_wait *wait, struct dfp_spool_result *result);
