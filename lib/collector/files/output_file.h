/* The profile of one output on disk: one file, or a series of pieces. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "collector/files/plan.h"

/* An output that has more than this left to write is given up, or its present piece is. */
enum { DFP_BACKLOG_MB = 64 };

struct dfp_output_file {
    const struct dfp_output_plan *plan;
    struct dfp_watch *watch;
    struct dfp_map inputs;
    char *whole_path; /* that pieces are named after */
    char *report_path;
    dfp_u64_array good, broken; /* the finished pieces that are on disk, oldest first */

    /* The present piece. Nothing that went wrong with it reaches the next. */
    uint64_t piece; /* from 1; 0 with no rotation */
    char *path;
    int fd;                      /* locked for as long as it is open */
    bool created, begun;         /* by us; and bytes have been written to it */
    struct dfp_buffer unwritten; /* after a failure that may pass, as a full disk may */
    struct dfp_error failure;    /* one that cannot pass */
};

/* Works out the paths. It must be called before the others, and dfp_output_file_deinit after them. */
void dfp_output_file_init(struct dfp_output_file *file, const struct dfp_output_plan *plan,
                          struct dfp_watch *watch);
/* Also removes a file that was made here and never begun. */
void dfp_output_file_deinit(struct dfp_output_file *file);

/* Opens and locks the first piece, but leaves what it holds until the first write. */
int dfp_output_file_open(struct dfp_output_file *file, struct dfp_error *err);
/* Writes what earlier calls could not, and then these bytes. It fails unless all are written. */
int dfp_output_file_write(struct dfp_output_file *file, const struct dfp_buffer *bytes,
                          struct dfp_error *err);
/* Writes the last bytes of the piece and closes it. Only a piece that is whole can make --keep remove another
 * that is. */
int dfp_output_file_close(struct dfp_output_file *file, const struct dfp_buffer *bytes,
                          struct dfp_error *err);
/* Closes the piece, and removes it if it was made here. */
void dfp_output_file_abandon(struct dfp_output_file *file);
/* Goes on to the next piece, which its first write opens. */
void dfp_output_file_advance(struct dfp_output_file *file);

/* In a new string. */
char *dfp_piece_path(const struct dfp_output_file *file, uint64_t piece);
/* Whether it is there, and is neither a regular file nor a folder. */
bool dfp_is_device(const char *path);
/* Writes to a descriptor that does not block, and takes what was written out of `bytes`. 0 or -errno. */
int dfp_write_watched(int fd, struct dfp_buffer *bytes, struct dfp_watch *watch);
int dfp_cannot_write(const char *path, int code, struct dfp_error *err);
