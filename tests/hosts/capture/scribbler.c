/* Hosts that write over the memory that they share with their collector. */
#include "host.h"

#include "dfprof.h"
#include "wire/control.h"

#include <sys/mman.h>
#include <sys/shm.h>

/* In a word with these bits, neither half is a pid that a kernel gives out. */
#define NO_REAL_PID UINT64_C(0x0080000000800000)

enum { RINGS = 2 }; /* in a process's first segment */

static const struct dfp_control *control;
static struct dfp_mailbox *mailbox;
static struct dfp_segment *segment;

/* The next shared mapping with this mode and size. */
static void *find_mapping(const void *after, const char *wanted_mode, size_t least_bytes, size_t most_bytes)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4400], mode[5], *from, *to, *found = NULL;

    while (!found && fgets(line, sizeof line, maps))
        if (sscanf(line, "%p-%p %4s", (void **)&from, (void **)&to, mode) == 3 &&
            from > (const char *)after && strstr(line, "/SYSV") && !strcmp(mode, wanted_mode) &&
            (size_t)(to - from) >= least_bytes && (size_t)(to - from) <= most_bytes)
            found = from;
    fclose(maps);
    CHECK(found);
    return found;
}

static void scribble(void *memory, size_t bytes)
{
    ((volatile uint64_t *)memory)[(size_t)random() % (bytes / 8)] =
        (uint64_t)mrand48() << 32 | (uint32_t)mrand48() | NO_REAL_PID;
}

static void *mark(void *unused)
{
    DF_OPERATION("during");
    for (int i = 0; i < 20; i++) {
        DF_PHASE("step");
        df_scope_tag(df_scope_current(), "key", "value");
    }
    return unused;
}

/* The collector has read all that came before, once it has begun and ended a round. */
static void await_collector(void)
{
    for (uint32_t before = control->progress; control->progress - before < 2;)
        usleep(1000);
}

static void work_before(void)
{
    df_scope operation = df_operation_begin("before");
    alpha(20);
    df_operation_end(operation);
    control = find_mapping(NULL, "r--s", sizeof *control, sizeof *control + 4096);
    mailbox = find_mapping(NULL, "rw-s", sizeof *mailbox, sizeof *mailbox + 4096);
    segment = find_mapping(NULL, "rw-s", (size_t)RINGS * DFP_RING_BYTES, SIZE_MAX);
    await_collector();
}

SCENE(everywhere)
{
    srandom((unsigned)atoi(arguments[0]));
    srand48(atoi(arguments[0]));
    work_before();
    for (int turn = 0; turn < 300; turn++) {
        mark(NULL);
        in_thread(mark, NULL);
        scribble((char *)segment + 4096, 8 * (size_t)(turn + 1) * 100);
        scribble(segment, sizeof *segment + RINGS * sizeof *segment->rings);
        if (turn > 200)
            scribble(mailbox, turn % 2 ? sizeof *mailbox : offsetof(struct dfp_mailbox, questions));
        beta(0.3);
    }
}

/* Under the timer there are several segments. */
static struct dfp_ring *ring_of_markers(void)
{
    for (segment = NULL;;) {
        segment = find_mapping(segment, "rw-s", (size_t)RINGS * DFP_RING_BYTES, SIZE_MAX);
        for (int i = 0; i < RINGS; i++)
            if (segment->rings[i].state == DFP_RING_IN_USE &&
                segment->rings[i].producer.kind == DFP_RING_MARKERS)
                return &segment->rings[i];
    }
}

SCENE(on_its_head)
{
    work_before();
    ring_of_markers()->head = UINT64_MAX / 3;
    await_collector();
    beta(50);
}

/* Introduces the process that the test names, as a process or as a thread of this one. */
SCENE(names_a_stranger)
{
    pid_t stranger = atoi(arguments[0]);

    work_before();
    uint64_t ticks = ring_of_markers()->producer.ticks;
    struct dfp_ring *ring = &segment->rings[1];
    ring->producer = (struct dfp_introduction){
        .ticks = ticks, .pid = strcmp(arguments[1], "thread") ? stranger : getpid(), .tid = stranger};
    ring->state = DFP_RING_IN_USE;
    await_collector();
    beta(100);
}

/* Asks the collector to adopt memory that has the right size, but is not meant for it. */
SCENE(offers_other_memory)
{
    size_t bytes = 4096 + (size_t)RINGS * DFP_RING_BYTES;
    int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600);
    struct dfp_segment *other = shmat(id, NULL, 0);

    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    other->ring_count = RINGS;
    work_before();
    uint32_t ticket = ++mailbox->last_ticket;
    mailbox->questions[ticket].question = (struct dfp_question){DFP_ASK_ADOPTION, 0, getpid(), getpid(), id};
    mailbox->questions[ticket].ticket = ticket;
    while (control->answers[ticket].ticket != ticket)
        usleep(1000);
    CHECK(control->answers[ticket].code < 0 && other->rings[0].unused_handle == 0);
    CHECK(mprotect((void *)control, sizeof *control, PROT_READ | PROT_WRITE) < 0);
}
