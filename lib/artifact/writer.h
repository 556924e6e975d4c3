/* Writes a .dfprofile, as man 5 dfprofile specifies, in flat memory.
 *
 * Rows name text, code, labels, threads and processes by their index in `tables`, which may grow between
 * calls. The file gets only the entries that its rows use, under ids of its own, so several writers can share
 * one set of tables. Scopes are named by a 64-bit serial instead of the `scope` and `parent` fields: 0 is
 * none, serials may have gaps, a parent's is below its children's, and they stay the same across the pieces
 * of a rotated capture. Rows come in any order, but by each flush every serial used so far has had its scope
 * row. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct dfp_writer;

/* The writer does not own `fd` (which may be a pipe) or `tables`. `name` is for messages. */
struct dfp_writer *dfp_writer_open(int fd, const char *name, const struct dfp_profile *tables);
/* A writer that appends the file's bytes to `out`, from where the caller takes them after each flush. */
struct dfp_writer *dfp_writer_open_memory(struct dfp_buffer *out, const struct dfp_profile *tables);
void dfp_writer_close(struct dfp_writer *writer);

/* A row is replaced by a later one with the same serial, in this piece or a later one. One that is left
 * flagged DFP_SCOPE_OPEN lasts to the end of the file. Derived fields are not stored. */
void dfp_writer_scope(struct dfp_writer *writer, uint64_t serial, uint64_t parent,
                      const struct dfp_scope *scope);
void dfp_writer_tag(struct dfp_writer *writer, uint64_t scope, const struct dfp_tag *tag);
/* For a value (valid UTF-8) that is not in the tables. Nothing of it is kept after the next flush. */
void dfp_writer_tag_text(struct dfp_writer *writer, uint64_t scope, uint32_t key, const char *value);
void dfp_writer_counter(struct dfp_writer *writer, uint64_t scope, const struct dfp_counter *counter);
void dfp_writer_visit(struct dfp_writer *writer, uint64_t scope, const struct dfp_visit *visit);
void dfp_writer_bucket(struct dfp_writer *writer, uint64_t scope, const struct dfp_bucket *bucket);
/* `series` indexes tables->series, whose own samples are not read. */
void dfp_writer_sample(struct dfp_writer *writer, uint32_t series, uint64_t scope,
                       const struct dfp_sample *sample);
/* A block is written once in each file: when it is allocated, or as carried at the start of a later piece. */
void dfp_writer_block(struct dfp_writer *writer, uint64_t scope, const struct dfp_block *block);
/* A reader ignores the end of a block that is not in the file. An exit or an exec needs no rows. */
void dfp_writer_block_end(struct dfp_writer *writer, const struct dfp_block_end *end);
void dfp_writer_resident(struct dfp_writer *writer, const struct dfp_resident *resident);
void dfp_writer_notice(struct dfp_writer *writer, const struct dfp_notice *notice);
/* States a thread (with its process) even if no row uses it, or again after its name or end has changed. */
void dfp_writer_thread(struct dfp_writer *writer, uint32_t thread);

/* The bytes waiting for a flush. Callers flush early when this passes a few megabytes. */
size_t dfp_writer_pending(const struct dfp_writer *writer);
/* Appends one chunk: the rows since the last flush, and tables->capture, meta and series as they now stand.
 * After a failure nothing more is written, and every later call gives the same error. */
int dfp_writer_flush(struct dfp_writer *writer, struct dfp_error *err);
/* Right after a flush, lets the caller empty tables->stacks and use its indexes again. */
void dfp_writer_forget_stacks(struct dfp_writer *writer);
/* Flushes, then appends the end record that makes the file complete. */
int dfp_writer_finish(struct dfp_writer *writer, struct dfp_error *err);

/* Writes all of a finished profile. An incomplete one stays marked so. */
int dfp_artifact_write(int fd, const char *name, const struct dfp_profile *profile, struct dfp_error *err);
