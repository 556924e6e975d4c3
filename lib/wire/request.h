/* Requests to the collector. Each is one message and one reply on a connection of its own, so that a host
 * keeps no descriptor. The first travels on the socket that the collector was started with. */
#pragma once

#include "wire/control.h"
#include "wire/waiting.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { DFP_FIRST_REQUEST_FD = 3, DFP_OUTPUT_LIMIT = 64, DFP_MAX_HZ = 10000 };

#define DFP_COLLECTOR_GONE "dfprof-collector has ended early; its file is readable up to its last second"
#define DFP_COLLECTOR_STALLED                                                                                \
    "dfprof-collector makes no progress; if it is stopped, continue it and it will finish its file"

enum dfp_request_type {
    DFP_REQUEST_OPEN,    /* an output; the first also starts the capture */
    DFP_REQUEST_CLOSE,   /* an output; the capture ends with its last */
    DFP_REQUEST_LEAVE,   /* the sender is exiting: finish the files that nothing else feeds, flush the rest */
    DFP_REQUEST_ABANDON, /* the command could not be run: leave earlier files as they were */
    DFP_REQUEST_ADMIT,   /* the sender has changed its user, and needs the mailbox */
    DFP_REQUEST_STATUS,
    DFP_REQUEST_RUN_BEGIN, /* a child of the launcher is about to exec the command */
    DFP_REQUEST_RUN_END,
};

enum dfp_origin {
    DFP_FROM_START,     /* df_start */
    DFP_FROM_PROFILE,   /* df_profile_begin */
    DFP_FROM_VARIABLES, /* the settings name the files, here and in the next two */
    DFP_FROM_LAUNCHER, /* what the sender's child `pid` will exec is captured; with no pid, what any later one
                          will */
    DFP_FROM_ATTACH,   /* `pid` is captured */
};

/* CPU time of a process and the children that it has waited for. */
struct dfp_usage {
    uint64_t user_ns, system_ns;
};

struct dfp_request {
    uint64_t version;
    uint32_t type, origin;
    uint32_t output; /* to close */
    uint32_t sample_hz, flags;
    int32_t pid;  /* to capture, or of a run */
    int32_t rank; /* the sender's MPI rank, or -1 */
    uint32_t run_is_operation;
    int32_t exit_status; /* -1 when unknown */
    uint32_t new_rank;   /* the sender was started inside a capture that is not its rank's */
    uint32_t has_keeper; /* that shares the sender's memory, and so keeps it when the sender is gone */
    struct dfp_usage usage;
    char program[256], command[4096];
    char artifact_path[PATH_MAX], report_path[PATH_MAX]; /* patterns */
    char directory[PATH_MAX];                            /* that relative paths start from */
};

struct dfp_progress {
    uint64_t elapsed_ns, samples, lost_samples, scopes, dropped_scopes;
    uint32_t processes; /* that are still running */
    uint32_t processes_seen;
};

struct dfp_reply {
    int32_t code; /* 0 or -errno */
    uint32_t output;
    uint32_t capture_ended, by_timer, reads_stacks;
    int32_t collector_pid;
    uint32_t ring_bytes; /* of samples, for each CPU */
    struct dfp_address address;
    struct dfp_progress progress;
    char message[2048]; /* a failure's cause and remedy; else warnings, one a line */
    char artifact_path[PATH_MAX], report_path[PATH_MAX]; /* as they were expanded */
};

socklen_t dfp_socket_address(struct sockaddr_un *name, uint64_t token);

/* Sets the code and the message, and gives the code. */
int dfp_reply_fail(struct dfp_reply *reply, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sends the request and gives the reply's code: -EPIPE when nobody listens, -ETIMEDOUT at the deadline. */
int dfp_request_on(int fd, struct dfp_request *request, struct dfp_reply *reply,
                   struct dfp_deadline deadline);
int dfp_request_send(uint64_t token, struct dfp_request *request, struct dfp_reply *reply,
                     struct dfp_deadline deadline);

/* `who` is RUSAGE_SELF or RUSAGE_CHILDREN. */
void dfp_usage_add(struct dfp_usage *usage, int who);
