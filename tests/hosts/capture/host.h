/* What the hosts of the capture tests share. Each holds scenes, and plays the one that its first argument
 * names. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                                     \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, strerror(errno)),    \
                    _exit(99)))

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (; turns > 0; turns--)
        __asm__ volatile("imul %%rax, %%rax; imul %%rax, %%rax" ::: "rax");
}

/* Defines a function that uses this many milliseconds of CPU time, whatever else the machine is doing. Each
 * differs a little, so that the compiler does not merge them. */
#define BURNER(name)                                                                                         \
    static __attribute__((noinline, noclone, unused)) void name(double ms)                                   \
    {                                                                                                        \
        for (uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (uint64_t)(ms * 1e6);                      \
             clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)                                                     \
            spin(50000 + __LINE__);                                                                          \
    }

BURNER(alpha)
BURNER(beta)
BURNER(gamma_)

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static inline void in_thread(void *(*run)(void *), void *argument)
{
    pthread_join(start_thread(run, argument), NULL);
}

static inline void await_child(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Tells the test that the scene has come this far, and waits for a line from it. */
static inline void meet_the_test(void)
{
    char line[8];
    CHECK(write(STDOUT_FILENO, "here\n", 5) == 5 && read(STDIN_FILENO, line, sizeof line) > 0);
}

struct scene {
    const char *name;
    void (*play)(void);
};

static char **arguments; /* those after the scene's name */
static char *program;

#define SCENE(name)                                                                                          \
    static void name(void);                                                                                  \
    static const struct scene *const name##_entry __attribute__((used, section("scenes"))) =                 \
        &(struct scene){#name, name};                                                                        \
    static void name(void)

extern const struct scene *const __start_scenes[], *const __stop_scenes[];

int main(int argc, char **argv)
{
    program = argv[0];
    arguments = argv + 2;
    for (const struct scene *const *scene = __start_scenes; argc > 1 && scene < __stop_scenes; scene++) {
        if (!strcmp((*scene)->name, argv[1])) {
            (*scene)->play();
            return 0;
        }
    }
    return 98;
}
