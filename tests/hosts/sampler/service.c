/* A server in miniature: `service WORD...` forks a busy worker for each word, which becomes its title.
 * "idle" makes one that sleeps, "secret" one that is not dumpable, and "headless" one whose first thread has
 * exited. All end with stdin. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((noinline)) static void *serve(void *unused)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0; usleep(2000))
        for (volatile int i = 0; i < 2000000; i++)
            continue;
    return unused;
}

static void become_worker(const char *word, char *title, size_t room)
{
    char kind[32];
    pthread_t thread;

    snprintf(kind, sizeof kind, "%s", word);
    memset(title, 0, room);
    snprintf(title, room, "svc: %s", kind);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, strcmp(kind, "secret") != 0);
    if (!strcmp(kind, "idle"))
        pause();
    if (strcmp(kind, "headless") != 0)
        _exit(serve(NULL) != NULL);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    for (int i = 1; i < argc; i++)
        if (fork() == 0)
            become_worker(argv[i], argv[0], (size_t)(argv[argc - 1] - argv[0]) + strlen(argv[argc - 1]));
    puts("here");
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;)
        usleep(20000);
    return 0;
}
