/* A host that makes short threads until the test says that the collector has changed its layout, and then
 * does all that a thread with no events yet could hide. */
#include "host.h"

#include <dfprof.h>
#include <poll.h>
#include <sys/prctl.h>

static void *nothing(void *unused)
{
    return unused;
}

static void *marks_briefly(void *unused)
{
    df_operation_end(df_operation_begin("brief"));
    return unused;
}

static void *works(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    beta(150);
    return unused;
}

static pid_t start_program(const char *scene)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (!child) {
        execl(program, program, scene, NULL);
        _exit(1);
    }
    return child;
}

static void *leaves_a_thread(void *thread)
{
    *(pthread_t *)thread = start_thread(works, NULL);
    return NULL;
}

static void *leaves_a_child(void *child)
{
    *(pid_t *)child = start_program("child");
    return NULL;
}

SCENE(child)
{
    df_scope operation = df_operation_begin("child");
    gamma_(150);
    df_operation_end(operation);
}

SCENE(execs_later)
{
    alpha(50);
    execl(program, program, "child", NULL);
}

SCENE(churns)
{
    pthread_t left;
    pid_t child;

    CHECK(write(STDOUT_FILENO, "here\n", 5) == 5);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
        in_thread(nothing, NULL);
    alpha(100);
    for (int i = 0; i < 200; i++)
        in_thread(marks_briefly, NULL);
    in_thread(works, NULL);
    await_child(start_program("child"));
    await_child(start_program("execs_later"));
    in_thread(leaves_a_thread, &left);
    pthread_join(left, NULL);
    in_thread(leaves_a_child, &child);
    await_child(child);
    printf("%ju\n", (uintmax_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

SCENE(churns_for)
{
    for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + atoi(arguments[0]) * 1000000ul;
         clock_ns(CLOCK_MONOTONIC) < end_ns;)
        in_thread(nothing, NULL);
}
