/* Hosts in which another thread forks at the worst moment. They stand in for the C library's memory calls, so
 * that the moment is hit every time. */
#include "host.h"

#include "dfprof.h"

#include <sys/mman.h>
#include <sys/syscall.h>

static void (*_Atomic child_before_madvise)(void), (*_Atomic child_after_munmap)(void);
static void *memory; /* of the call that was overtaken */
static pid_t child;
static int go[2];

static void start(const char *path)
{
    struct df_options options = DF_OPTIONS_INIT;

    options.artifact_path = path;
    CHECK(df_start(&options) == 0);
}

static void *fork_a_child(void *play)
{
    if ((child = fork()) == 0) {
        CHECK(read(go[0], &(char){0}, 1) == 1);
        ((void (*)(void))play)();
        _exit(0);
    }
    return NULL;
}

static void overtake(void (*_Atomic *wanted)(void), void *address)
{
    void (*play)(void) = *wanted;

    *wanted = NULL;
    memory = address;
    CHECK(pipe(go) == 0);
    in_thread(fork_a_child, (void *)play);
}

static void let_the_child_play(void)
{
    CHECK(child > 0 && write(go[1], "", 1) == 1);
    await_child(child);
}

int madvise(void *address, size_t len, int advice)
{
    if (child_before_madvise && advice == MADV_DONTFORK)
        overtake(&child_before_madvise, address);
    return (int)syscall(SYS_madvise, address, len, advice);
}

int munmap(void *address, size_t len)
{
    int rc = (int)syscall(SYS_munmap, address, len);

    if (child_after_munmap && len < 1 << 20) /* the first that is not of rings */
        overtake(&child_after_munmap, address);
    return rc;
}

static void look_for_the_secret(void)
{
    CHECK(!memmem(memory, 1 << 20, "secret", strlen("secret")));
}

SCENE(while_rings_are_made)
{
    child_before_madvise = look_for_the_secret;
    start("x.dfprofile");
    df_operation_end(df_operation_begin("secret"));
    let_the_child_play();
    CHECK(df_stop() == 0);
}

static void use_that_memory_and_profile(void)
{
    volatile char *own = mmap(memory, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(own == memory);
    *own = 'x';
    start("child.dfprofile");
    CHECK(df_stop() == 0 && *own == 'x');
}

SCENE(while_a_capture_is_left)
{
    start("x.dfprofile");
    child_after_munmap = use_that_memory_and_profile;
    CHECK(df_stop() == 0);
    let_the_child_play();
}
