#include "collector/write/jobs.h"

#include "base/clock.h"
#include "base/condition.h"

#define JAM_NS (250 * DFP_MS)

/* The spares cover what piles up while the encoder compresses a chunk, or waits for its turn on a CPU. */
enum { WAITING_LIMIT_BYTES = 64 << 20, SPARE_LIMIT = 64 };

uint32_t dfp_job_thread(const struct dfp_job *job)
{
    const void *payload = job->payload;

    switch (job->type) {
    case DFP_JOB_SCOPE:
        return ((const struct dfp_scope_job *)payload)->thread;
    case DFP_JOB_SUMMARY:
        return ((const struct dfp_summary_job *)payload)->row.thread;
    case DFP_JOB_VISIT:
        return ((const struct dfp_visit_job *)payload)->row.thread;
    case DFP_JOB_SAMPLE:
        return ((const struct dfp_sample_job *)payload)->thread;
    case DFP_JOB_BLOCK:
        return ((const struct dfp_sample_job *)((const struct dfp_block_job *)payload)->sample)->thread;
    default:
        return 0;
    }
}

void dfp_jobs_init(struct dfp_jobs *jobs)
{
    *jobs = (struct dfp_jobs){.lock = PTHREAD_MUTEX_INITIALIZER};
    dfp_condition_init(&jobs->changed);
}

void dfp_jobs_deinit(struct dfp_jobs *jobs)
{
    dfp_buffer_free(&jobs->filling);
    dfp_each (batch, &jobs->spare)
        dfp_buffer_free(batch);
    dfp_array_free(&jobs->spare);
    dfp_array_free(&jobs->waiting);
}

void dfp_jobs_send(struct dfp_jobs *jobs)
{
    if (!jobs->filling.len)
        return;
    pthread_mutex_lock(&jobs->lock);
    while (jobs->waiting_bytes > WAITING_LIMIT_BYTES && !jobs->jammed) {
        struct timespec until = dfp_timespec(dfp_now_ns() + JAM_NS);
        jobs->jammed = pthread_cond_timedwait(&jobs->changed, &jobs->lock, &until) != 0 &&
                       jobs->waiting_bytes > WAITING_LIMIT_BYTES;
    }
    dfp_push(&jobs->waiting, jobs->filling);
    jobs->waiting_bytes += jobs->filling.len;
    jobs->filling = jobs->spare.len ? jobs->spare.items[--jobs->spare.len] : (struct dfp_buffer){0};
    pthread_mutex_unlock(&jobs->lock);
    pthread_cond_broadcast(&jobs->changed);
    dfp_buffer_room(&jobs->filling, DFP_BATCH_BYTES + DFP_BATCH_BYTES / 4);
}

void dfp_jobs_receive(struct dfp_jobs *jobs, struct dfp_buffer *batch)
{
    pthread_mutex_lock(&jobs->lock);
    jobs->waiting_bytes -= batch->len;
    jobs->jammed = jobs->jammed && jobs->waiting_bytes > WAITING_LIMIT_BYTES;
    batch->len = 0;
    if (jobs->spare.len < SPARE_LIMIT)
        dfp_push(&jobs->spare, *batch);
    else
        dfp_buffer_free(batch);
    pthread_cond_broadcast(&jobs->changed);
    while (!jobs->waiting.len)
        pthread_cond_wait(&jobs->changed, &jobs->lock);
    *batch = jobs->waiting.items[0];
    memmove(jobs->waiting.items, jobs->waiting.items + 1, --jobs->waiting.len * sizeof *batch);
    pthread_mutex_unlock(&jobs->lock);
}
