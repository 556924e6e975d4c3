/* The files of one output: the artifact or its pieces, and the report. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "wire/request.h"

struct dfp_output_plan {
    const char *artifact, *report; /* patterns; either may be NULL */
    const char *directory, *program;
    pid_t pid;
    int32_t rank;
    bool displaces_launcher; /* an MPI launcher that has no rank may be holding this rank's path */
    bool rotates;
    uint64_t keep_pieces; /* 0 for all */
    uid_t user;           /* the files are made as this user */
    gid_t group;
};

struct dfp_output_file {
    int fd;           /* locked for as long as it is open */
    char *path;       /* of the artifact, or of its present piece */
    char *whole_path; /* that pieces are named after */
    char *report_path;
    uint64_t piece, keep_pieces; /* pieces count from 1; 0 with no rotation */
    uid_t user;
    gid_t group;
    bool created, begun;
    bool temporary; /* the artifact is wanted only for the report */
};

/* Opens and locks the artifact, but leaves what it holds. *file is NULL after a failure. */
int dfp_output_file_open(const struct dfp_output_plan *plan, struct dfp_output_file **file,
                         struct dfp_error *err);
/* Empties the file, before the first write. */
int dfp_output_file_begin(struct dfp_output_file *file, struct dfp_error *err);
/* Closes the present piece, opens the next, and removes the one that is no longer kept. */
int dfp_output_file_rotate(struct dfp_output_file *file, struct dfp_error *err);
/* Closes the artifact, then writes the report. */
int dfp_output_file_finish(struct dfp_output_file *file, struct dfp_error *err);
/* Also removes a file that was made here and never begun. */
void dfp_output_file_free(struct dfp_output_file *file);
