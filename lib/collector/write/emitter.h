/* The main thread's end of the queue of jobs. Every part writes its rows through here, and nothing comes
 * back. */
#pragma once

#include "collector/write/jobs.h"
#include "profile/series.h"

struct dfp_emitter {
    struct dfp_jobs jobs;
    struct dfp_interner texts;
    struct dfp_map labels;
    struct dfp_buffer warnings; /* for the next reply, one a line */
    uint32_t unlisted_warnings; /* for which it had no room */
    size_t name_bytes, unflushed_bytes;
    uint32_t series_count, notice_count;
};

void dfp_emitter_init(struct dfp_emitter *emitter);
void dfp_emitter_deinit(struct dfp_emitter *emitter);

/* The job must be filled before the next is emitted. */
static inline struct dfp_job *dfp_emit(struct dfp_emitter *emitter, enum dfp_job_type type,
                                       dfp_outputs outputs, size_t payload_bytes)
{
    return dfp_job_add(&emitter->jobs.filling, type, outputs, payload_bytes);
}

/* Emits a job whose payload is this value, and gives the job. */
#define dfp_emit_value(emitter, type, outputs, ...)                                                          \
    __extension__({                                                                                          \
        __typeof__(__VA_ARGS__) value_ = (__VA_ARGS__);                                                      \
        struct dfp_job *job_ = dfp_emit(emitter, type, outputs, sizeof value_);                              \
        memcpy(job_->payload, &value_, sizeof value_);                                                       \
        job_;                                                                                                \
    })

uint32_t dfp_emit_text(struct dfp_emitter *emitter, const char *text);
/* For text that hosts can make without end. */
uint32_t dfp_emit_name(struct dfp_emitter *emitter, const char *text);
/* These add a label to the set `parent`, which may be 0, and give the new set. Text 0 adds nothing. */
uint32_t dfp_emit_label(struct dfp_emitter *emitter, uint32_t parent, uint32_t key, uint32_t text);
uint32_t dfp_emit_number_label(struct dfp_emitter *emitter, uint32_t parent, uint32_t key, uint32_t number);
uint32_t dfp_emit_series(struct dfp_emitter *emitter, const char *name, const char *unit, uint64_t period_ns,
                         uint32_t flags);
/* The same for a weight that profile/series.h describes, with any flags beyond its own. */
uint32_t dfp_emit_weight(struct dfp_emitter *emitter, enum dfp_weight_id weight, uint64_t period_ns,
                         uint32_t flags);
void dfp_emit_meta(struct dfp_emitter *emitter, dfp_outputs outputs, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Something that happened in that stretch of time. */
void dfp_emit_notice(struct dfp_emitter *emitter, dfp_outputs outputs, uint64_t start_ns, uint64_t end_ns,
                     const char *format, ...) __attribute__((format(printf, 5, 6)));
/* Something that holds for the whole capture. It is told once: in every file, and to the user. */
void dfp_warn(struct dfp_emitter *emitter, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Something that has just gone wrong, and may not again. It is told in those files, and to the user. */
void dfp_warn_once(struct dfp_emitter *emitter, dfp_outputs outputs, uint64_t time_ns, const char *text);
/* Moves as many whole warnings as fit to a reply's message. */
void dfp_take_warnings(struct dfp_emitter *emitter, char *message, size_t room);
void dfp_send_jobs(struct dfp_emitter *emitter);
