/* What a program offers to --operation: its static probes, the pairs among them, and its functions. */
#pragma once

#include "probes/program.h"

struct dfp_listed_probe {
    const char *point, *file;
    dfp_text_array arguments; /* their types, such as "int32" */
    uint32_t places;          /* in the code; each takes a breakpoint */
    bool has_semaphore;
};

struct dfp_listed_function {
    const char *point; /* as --operation takes it */
    const char *name, *file;
    uint64_t address;
};

struct dfp_probe_listing {
    DFP_ARRAY(struct dfp_listed_probe) probes;
    DFP_ARRAY(struct dfp_listed_function) functions;
    dfp_text_array pairs;   /* "NAME=POINT..POINT", the most promising first */
    const char *suggestion; /* a value for --operation, or NULL */
    bool is_stripped;       /* the program has its exported names only */
};

/* With a pattern, which is a part of a name or a glob, it lists what matches in every file. With none, it
 * lists the static probes, and no functions. */
struct dfp_probe_listing dfp_list_probes(struct dfp_arena *arena, struct dfp_program *program,
                                         const char *pattern);
/* The command line that records the suggestion, in process `pid` or else of `program`; NULL with none. */
const char *dfp_probe_command(struct dfp_arena *arena, const struct dfp_probe_listing *listing,
                              const char *pid, const char *program);
/* The most promising pair of the file at this path, or NULL. */
const char *dfp_suggest_pair(struct dfp_arena *arena, const char *path);
