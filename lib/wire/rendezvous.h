/* How a copy of the client is found: by other copies in its process, and by a collector that attaches. Each
 * has an ELF note, which outlives stripping and static linking, with the distance from there to its
 * rendezvous.
 */
#pragma once

#include "wire/control.h"

#include <elf.h>

#define DFP_NOTE_OWNER "dfprof"
enum { DFP_NOTE_RENDEZVOUS = 1 };

/* What a marker finds when it looks. A higher value is the number of the capture that is running. */
enum dfp_gate {
    DFP_GATE_CLOSED,
    DFP_GATE_NEW,      /* the constructor has not run */
    DFP_GATE_FORWARDS, /* another copy does the work */
    DFP_GATE_INVITED,  /* a collector has left its address */
    DFP_GATE_FIRST_CAPTURE,
};

/* Copies of different releases may meet, so these fields keep their places. */
struct dfp_rendezvous {
    _Atomic uint64_t gate;
    uint64_t version;
    const struct dfp_entries *entries;
    _Atomic uint64_t leads;     /* this copy does the work for all */
    struct dfp_address capture; /* the latest, or the one that it is invited to */
};

/* Gives the distance from the start of a PT_NOTE segment to the rendezvous, or 0 when it has none. */
static inline int64_t dfp_rendezvous_distance(const char *notes, size_t len, size_t alignment)
{
    size_t mask = alignment == 8 ? 7 : 3;

    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= len;) {
        Elf64_Nhdr note;
        int64_t distance;
        memcpy(&note, notes + at, sizeof note);
        size_t owner = at + sizeof note, body = (owner + note.n_namesz + mask) & ~mask;
        at = (body + note.n_descsz + mask) & ~mask;
        if (at <= len && note.n_type == DFP_NOTE_RENDEZVOUS && note.n_namesz == sizeof DFP_NOTE_OWNER &&
            note.n_descsz == sizeof distance &&
            !memcmp(notes + owner, DFP_NOTE_OWNER, sizeof DFP_NOTE_OWNER)) {
            memcpy(&distance, notes + body, sizeof distance);
            return (int64_t)body + distance;
        }
    }
    return 0;
}
