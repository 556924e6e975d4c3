/* What the collector's main thread hands to the encoder: batches of jobs, done in order.
 *
 * Text, labels, locations, processes and threads go by the main thread's ids, each dense from 1 and defined
 * by a job before its first use. Times count from the start of the capture. */
#pragma once

#include "base/buffer.h"
#include "collector/files/spool.h"
#include "profile/profile.h"
#include "symbols/space.h"
#include "wire/request.h"

#include <pthread.h>

/* With the payload of each. */
enum dfp_job_type {
    DFP_JOB_TEXT,         /* its bytes and a NUL */
    DFP_JOB_LOCATION,     /* struct dfp_location */
    DFP_JOB_LABEL,        /* struct dfp_label */
    DFP_JOB_DATA_NAME,    /* struct dfp_data_name_job */
    DFP_JOB_SOCKET_NAME,  /* struct dfp_socket_name_job */
    DFP_JOB_SERIES,       /* struct dfp_series */
    DFP_JOB_PROCESS,      /* struct dfp_process_job */
    DFP_JOB_THREAD,       /* struct dfp_thread_job */
    DFP_JOB_KEPT_THREADS, /* struct dfp_kept_threads_job */
    DFP_JOB_SCOPE,        /* struct dfp_scope_job */
    DFP_JOB_SUMMARY,      /* struct dfp_summary_job */
    DFP_JOB_TAG,          /* struct dfp_tag_job */
    DFP_JOB_COUNTER,      /* struct dfp_counter_job */
    DFP_JOB_VISIT,        /* struct dfp_visit_job */
    DFP_JOB_BUCKET,       /* struct dfp_bucket_job */
    DFP_JOB_SAMPLE,       /* struct dfp_sample_job */
    DFP_JOB_BLOCK,        /* struct dfp_block_job */
    DFP_JOB_BLOCK_END,    /* struct dfp_block_end */
    DFP_JOB_RESIDENT,     /* struct dfp_resident */
    DFP_JOB_NOTICE,       /* struct dfp_notice; with no outputs it stands in every file, also in later ones */
    DFP_JOB_META,         /* struct dfp_meta */
    DFP_JOB_OPEN,         /* struct dfp_open_job */
    DFP_JOB_FLUSH,        /* struct dfp_flush_job */

    DFP_JOB_QUIT,
};

/* A bit for each output, by its slot. */
typedef uint64_t dfp_outputs;

#define dfp_each_output(slot, outputs)                                                                       \
    for (uint64_t slot, left_ = (outputs); left_ && (slot = (uint64_t)__builtin_ctzll(left_), true);         \
         left_ &= left_ - 1)

struct dfp_job {
    uint32_t type, size; /* the size includes this header, and is a multiple of 8 */
    dfp_outputs outputs;
    uint64_t payload[];
};

/* These two replace a text that no row has used yet with a name that takes time to find. */

struct dfp_data_name_job {
    struct dfp_location variable;
    uint32_t text;
};

struct dfp_socket_name_job {
    uint64_t inode;
    pid_t tid;
    uint32_t text;
    char protocol[32];
};

struct dfp_process_job {
    uint32_t id;
    struct dfp_process row; /* with no command */
    char command[];         /* "" leaves it as it was */
};

struct dfp_thread_job {
    uint32_t id;
    struct dfp_thread row;
};

/* Right after the flush that ends a piece: later jobs name no other thread of those so far. */
struct dfp_kept_threads_job {
    uint32_t count;
    uint32_t ids[];
};

/* The payloads that belong to a scope start with its serial. */

struct dfp_scope_job {
    uint64_t serial, parent, start_ns, end_ns, self_active_ns, own_ns;
    uint32_t thread, name, result, site, flags;
};

struct dfp_summary_job {
    uint64_t serial, parent;
    struct dfp_scope row;
};

struct dfp_tag_job {
    uint64_t scope;
    uint32_t key;
    char value[];
};

struct dfp_counter_job {
    uint64_t scope;
    struct dfp_counter row;
};

struct dfp_visit_job {
    uint64_t scope;
    struct dfp_visit row;
};

struct dfp_bucket_job {
    uint64_t scope;
    struct dfp_bucket row;
};

struct dfp_sample_job {
    uint64_t scope, time_ns;
    int64_t weight;
    uint32_t series, thread, flags, labels;
    uint32_t root, leaf; /* text: synthetic frames, such as DFP_TRUNCATED_NAME, around the locations; or 0 */
    uint32_t depth;
    uint32_t locations[]; /* leaf first */
};

struct dfp_block_job {
    uint64_t scope, serial, size;
    uint32_t carried;
    uint32_t path_depth; /* of a scope that has no row: its names follow the locations, root first */
    uint64_t sample[];   /* a dfp_sample_job */
};

struct dfp_open_job {
    struct dfp_spool *spool; /* the encoder releases it after the last flush */
    bool rotates;
};

enum { DFP_SERIES_LIMIT = 24 };

struct dfp_flush_job {
    enum dfp_flush kind;
    struct dfp_capture capture;
    int64_t series_totals[DFP_SERIES_LIMIT];
};

/* A batch is sent once it has passed this size. */
enum { DFP_BATCH_BYTES = 64 * 1024 };

struct dfp_jobs {
    struct dfp_buffer filling; /* the main thread's alone */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    DFP_ARRAY(struct dfp_buffer) waiting, spare;
    size_t waiting_bytes;
    _Atomic bool jammed; /* too much is waiting, and the encoder is not taking it */
};

/* Appends a job to a batch, and gives it for its payload to be filled before the next. */
static inline struct dfp_job *dfp_job_add(struct dfp_buffer *batch, enum dfp_job_type type,
                                          dfp_outputs outputs, size_t payload_bytes)
{
    size_t size = sizeof(struct dfp_job) + (payload_bytes + 7) / 8 * 8;
    struct dfp_job *job = (struct dfp_job *)dfp_buffer_room(batch, size);

    batch->len += size;
    *job = (struct dfp_job){type, (uint32_t)size, outputs};
    return job;
}

#define dfp_each_job(job, batch)                                                                             \
    for (struct dfp_job *job = (struct dfp_job *)(batch)->data;                                              \
         job && (uint8_t *)job < (batch)->data + (batch)->len;                                               \
         job = (struct dfp_job *)((uint8_t *)job + job->size))

/* The thread that a scope's job names, or 0. */
uint32_t dfp_job_thread(const struct dfp_job *job);

void dfp_jobs_init(struct dfp_jobs *jobs);
void dfp_jobs_deinit(struct dfp_jobs *jobs);
/* Passes on what has been filled. While too much is waiting it waits too, but only while the encoder keeps
 * taking batches. If not, the queue is jammed, and the caller should leave the rings alone until it no longer
 * is. */
void dfp_jobs_send(struct dfp_jobs *jobs);
/* Gives back the last batch, and waits for the next. */
void dfp_jobs_receive(struct dfp_jobs *jobs, struct dfp_buffer *batch);
