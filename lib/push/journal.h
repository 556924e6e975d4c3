/* What a store has accepted of the files in one folder, kept in a file so that it outlives push.
 *
 * The file has a line for each change to an entry, and the last line of an entry counts. A line is added only
 * after the store has answered, so push killed in between sends that one request again, and never skips one.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>

enum dfp_entry_state {
    DFP_WAITING,
    DFP_SENT,
    DFP_REMOVED,   /* the file has gone; the entry only shows how far its capture had got */
    DFP_SET_ASIDE, /* refused or unreadable; it is written as DFP_WAITING, so that a new push tries it again
                    */
};

struct dfp_entry {
    uint64_t capture, piece; /* what it is, whatever its name; the piece is 0 when it is not rotated */
    uint64_t mtime_ns,
        size_and_name;    /* with the size and a checksum of the name, the file that it was last seen as */
    uint32_t rows, parts; /* the rows that have been accepted, and the requests for the weight under way */
    enum dfp_entry_state state;
    char *name; /* owned; printable, for messages */
    char *path; /* owned; NULL until the file has been seen in this run */
};

typedef DFP_ARRAY(struct dfp_entry) dfp_entries;

/* A zeroed journal keeps its entries in memory alone. */
struct dfp_journal {
    dfp_entries entries;
    char *path;
    int fd;
};

/* Locks the file against another push, and reads it. *journal must be closed whatever the result. */
int dfp_journal_open(struct dfp_journal *journal, const char *path, struct dfp_error *err);
void dfp_journal_close(struct dfp_journal *journal);

/* Adds a line for an entry. With `durable`, it is on the disk on return. */
int dfp_journal_note(struct dfp_journal *journal, const struct dfp_entry *entry, bool durable,
                     struct dfp_error *err);
/* Replaces the file with one that has a line for each entry. */
int dfp_journal_rewrite(struct dfp_journal *journal, struct dfp_error *err);

/* Adds the entries of a journal's text. It skips a last line with no end, which a crash can leave, and gives
 * false for any other that it cannot read. */
bool dfp_journal_parse(dfp_entries *entries, const char *text);
