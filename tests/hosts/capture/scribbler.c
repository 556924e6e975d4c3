/* Hosts that write over the memory that they share with their collector. */
#include "host.h"

#include "dfprof.h"
#include "wire/shared.h"

#include <sys/shm.h>

/* In a word with these bits, neither half is a pid that a kernel gives out. */
#define NO_REAL_PID UINT64_C(0x0080000000800000)

enum { RINGS = 4 };

static struct dfp_control *attach_control(void)
{
    const char *address = getenv(DFP_CAPTURE_VARIABLE);
    CHECK(address && strchr(address, ':'));
    struct dfp_control *control = shmat(atoi(strchr(address, ':') + 1), NULL, 0);
    CHECK(control != (void *)-1);
    return control;
}

static uint64_t *attach_first_ring(const struct dfp_control *control)
{
    uint64_t *words = shmat(control->segments[0], NULL, 0);
    CHECK(words != (void *)-1);
    return words;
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
static void await_collector(struct dfp_control *control)
{
    for (uint32_t beat = control->heartbeat; control->heartbeat - beat < 2;)
        usleep(1000);
}

static void work_before(struct dfp_control *control)
{
    df_scope operation = df_operation_begin("before");
    alpha(20);
    df_operation_end(operation);
    await_collector(control);
}

SCENE(everywhere)
{
    struct dfp_control *control = attach_control();
    uint64_t *words = attach_first_ring(control);

    srandom((unsigned)atoi(arguments[0]));
    srand48(atoi(arguments[0]));
    work_before(control);
    for (int turn = 0; turn < 300; turn++) {
        mark(NULL);
        in_thread(mark, NULL);
        scribble(words, 8 * (size_t)(turn + 1) * 100);
        scribble(control->rings, RINGS * sizeof *control->rings);
        if (turn > 200)
            scribble(control, offsetof(struct dfp_control, rings));
        beta(0.3);
    }
}

SCENE(on_its_head)
{
    struct dfp_control *control = attach_control();

    work_before(control);
    for (int i = 0; i < RINGS; i++)
        if (control->rings[i].producer.kind == DFP_RING_MARKERS)
            control->rings[i].head = UINT64_MAX / 3;
    await_collector(control);
    beta(50);
}

/* Introduces the process that the test names, both as a process and as a thread of this one. */
SCENE(names_a_stranger)
{
    struct dfp_control *control = attach_control();
    pid_t stranger = atoi(arguments[0]);

    work_before(control);
    for (int i = 0; i < 2; i++) {
        struct dfp_ring *ring = &control->rings[RINGS + i];
        ring->producer = (struct dfp_introduction){
            .ticks = control->rings[0].producer.ticks, .pid = i ? getpid() : stranger, .tid = stranger};
        ring->state = DFP_RING_IN_USE;
    }
    control->rings_used = RINGS + 2;
    await_collector(control);
    beta(100);
}
