#include "client/copies.h"

#include "client/captures.h"
#include "client/markers.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

static void lead(bool preloaded);

static const struct dfp_entries entries = {
    sizeof entries, lead,    dfp_start,   dfp_stop,  dfp_profile_begin, dfp_profile_end, dfp_last_error,
    dfp_begin,      dfp_end, dfp_current, dfp_enter, dfp_leave,         dfp_note,        &dfp_heap_entries};

__attribute__((used)) struct dfp_rendezvous dfp_rendezvous = {
    .gate = DFP_GATE_NEW, .version = DFP_WIRE_VERSION, .entries = &entries};

_Static_assert(DFP_NOTE_RENDEZVOUS == 1, "the note below spells out its type");
__asm__(".pushsection .note.dfprof, \"a\", @note\n"
        ".balign 4\n"
        ".long 2f - 1f, 8, 1\n"
        "1: .asciz \"" DFP_NOTE_OWNER "\"\n"
        "2: .balign 4\n"
        ".quad dfp_rendezvous - .\n"
        ".popsection");

struct election {
    struct dfp_rendezvous *winner;
    const char *file;
};

/* One that already leads wins; else the first loaded, which is the one that the program's calls bind to. */
static int consider(struct dl_phdr_info *object, size_t size, void *context)
{
    struct election *election = context;

    (void)size;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        char *notes = (char *)(object->dlpi_addr + part->p_vaddr);
        int64_t distance =
            part->p_type == PT_NOTE ? dfp_rendezvous_distance(notes, part->p_memsz, part->p_align) : 0;
        struct dfp_rendezvous *rendezvous = (struct dfp_rendezvous *)(notes + distance);
        if (distance && (!election->winner || rendezvous->leads))
            *election = (struct election){rendezvous, object->dlpi_name};
    }
    return 0;
}

/* Naming dlopen outright would make the linker warn about every static program. */
static void keep_loaded(const char *file)
{
    void *(*open_library)(const char *, int) = NULL;

    if (file && *file)
        *(void **)&open_library = dlsym(RTLD_DEFAULT, "dlopen");
    if (open_library)
        open_library(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void lead(bool preloaded)
{
    uint64_t gate = DFP_GATE_NEW;

    dfp_rendezvous.leads = true;
    atomic_compare_exchange_strong(&dfp_rendezvous.gate, &gate, DFP_GATE_CLOSED);
    dfp_lead(preloaded);
}

const struct dfp_entries *dfp_leader(void)
{
    static const struct dfp_entries *_Atomic leader;

    if (!leader && dfp_rendezvous.leads)
        leader = &entries;
    if (leader)
        return leader;

    int saved_errno = errno;
    struct election election = {0};
    dl_iterate_phdr(consider, &election);
    struct dfp_rendezvous *winner = election.winner ? election.winner : &dfp_rendezvous;
    if (&dfp_interposes && !winner->leads && winner->entries->size <= offsetof(struct dfp_entries, heap))
        winner = &dfp_rendezvous; /* which the older copy will then find leading */
    leader = winner->entries;
    if (winner != &dfp_rendezvous)
        dfp_rendezvous.gate = DFP_GATE_FORWARDS;
    if (!winner->leads) {
        keep_loaded(election.file);
        leader->lead(false);
    }
    errno = saved_errno;
    return leader;
}

/* Ahead of a statically linked program's own constructors, which may well have markers. */
__attribute__((constructor(101))) static void construct(void)
{
    const struct dfp_entries *leader = dfp_leader();

    if (&dfp_is_preload)
        leader->lead(true);
}
