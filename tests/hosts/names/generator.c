/* Generates code as a JIT does. Usage: generator MEMORY STEP...
 *
 * MEMORY is anonymous, memfd, shared, file, deleted or data. Each step is one of:
 *   map=NAME   list the code in the perf map      dump=NAME   list it in a jitdump, with lines
 *   run        run it for a while                 move        move it, and say so in the jitdump
 *   wait       sleep until a chunk is written     buffer      write the jitdump only at the exit
 *   fork       go on in a child                   trampoline  run it under code with no frame pointer
 * Prints the path of each map that it writes. */
#include "spin.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, LOOP_OFFSET = 4, TRAMPOLINE_OFFSET = 2048, RUN_MS = 150 };

/* push %rbp; mov %rsp,%rbp; 1: imul %rax,%rax; inc %rax; dec %rdi; jnz 1b; pop %rbp; ret */
static const char loop[] = "\x55\x48\x89\xe5\x48\x0f\xaf\xc0\x48\xff\xc0\x48\xff\xcf\x75\xf4\x5d\xc3";
/* CPython's: sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";

static _Alignas(PAGE) char data[PAGE] = {1};
static char *code;
static FILE *dump;
static int buffered;

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static char *get_memory(const char *kind)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;

    if (!strcmp(kind, "data"))
        return mprotect(data, PAGE, all) ? MAP_FAILED : data;
    if (!strcmp(kind, "anonymous") || !strcmp(kind, "shared"))
        return mmap(NULL, PAGE, all, MAP_ANONYMOUS | (*kind == 'a' ? MAP_PRIVATE : MAP_SHARED), -1, 0);
    int fd = !strcmp(kind, "memfd") ? memfd_create("code", 0) : open("code", O_RDWR | O_CREAT, 0600);
    if (!strcmp(kind, "deleted"))
        unlink("code");
    return ftruncate(fd, PAGE) ? MAP_FAILED : mmap(NULL, PAGE, all, MAP_SHARED, fd, 0);
}

static void list_in_map(const char *name)
{
    char path[32];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof loop, name);
    fclose(map);
    puts(path);
    fflush(stdout);
}

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static void begin_record(uint32_t type, size_t bytes)
{
    static char buffer[PAGE];
    char path[32];

    if (!dump) {
        snprintf(path, sizeof path, "jit-%d.dump", getpid());
        dump = fopen(path, "w+");
        setvbuf(dump, buffer, buffered ? _IOFBF : _IONBF, sizeof buffer);
        USE(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0));
        PUT(uint32_t, 0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, 0, 0);
    }
    PUT(uint32_t, type, (uint32_t)(16 + bytes));
    PUT(uint64_t, now_ns(CLOCK_MONOTONIC));
}

/* The prologue is line 10 of script.txt, and the loop line 11. */
static void list_in_dump(const char *name)
{
    static const char file[] = "script.txt";
    uint64_t start = (uintptr_t)code;

    begin_record(2, 16 + 2 * (16 + sizeof file));
    PUT(uint64_t, start, 2, start, 10);
    fwrite(file, sizeof file, 1, dump);
    PUT(uint64_t, start + LOOP_OFFSET, 11);
    fwrite(file, sizeof file, 1, dump);
    begin_record(0, 40 + strlen(name) + 1 + sizeof loop);
    PUT(uint64_t, 0, start, start, sizeof loop, 0);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(loop, sizeof loop, 1, dump);
}

static void move(void)
{
    uint64_t from = (uintptr_t)code;

    code = memcpy(code + 64, loop, sizeof loop);
    begin_record(1, 48);
    PUT(uint64_t, 0, (uintptr_t)code, from, (uintptr_t)code, sizeof loop, 0);
}

static OWN_FRAME void run(const void *entry)
{
    for (uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + RUN_MS * 1000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        ((void (*)(long, long, long, void *))entry)(500000, 0, 0, code);
}

OWN_FRAME int main(int argc, char **argv)
{
    if ((code = get_memory(argv[1])) == MAP_FAILED)
        return 1;
    memcpy(code, loop, sizeof loop);
    for (char **step = argv + 2; step < argv + argc; step++) {
        if (!strncmp(*step, "map=", 4))
            list_in_map(*step + 4);
        else if (!strncmp(*step, "dump=", 5))
            list_in_dump(*step + 5);
        else if (!strcmp(*step, "run"))
            run(code);
        else if (!strcmp(*step, "trampoline"))
            run(memcpy(code + TRAMPOLINE_OFFSET, trampoline, sizeof trampoline));
        else if (!strcmp(*step, "move"))
            move();
        else if (!strcmp(*step, "wait"))
            usleep(1200000);
        else if (!strcmp(*step, "buffer"))
            buffered = 1;
        else if (!strcmp(*step, "fork") && fork())
            return wait(NULL) < 0;
    }
    return 0;
}
