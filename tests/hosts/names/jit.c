/* Runs a loop that it has copied into anonymous memory. The argument is first written to the perf map, with
 * the code's address for every '@'. Prints the map's path. */
#include "spin.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: imul %rax,%rax; inc %rax; dec %rdi; jnz 1b; pop %rbp; ret */
static const char loop[] = "\x55\x48\x89\xe5\x48\x0f\xaf\xc0\x48\xff\xc0\x48\xff\xcf\x75\xf4\x5d\xc3";

static void describe(const char *path, const char *lines, const void *code)
{
    FILE *map = *lines ? fopen(path, "w") : NULL;

    if (!map)
        return;
    for (; *lines; lines++)
        if (*lines == '@')
            fprintf(map, "%lx", (unsigned long)code);
        else
            fputc(*lines, map);
    fclose(map);
}

static OWN_FRAME void enter(void *code)
{
    ((void (*)(long))code)(SPIN_TURNS);
}

OWN_FRAME int main(int argc, char **argv)
{
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];

    if (code == MAP_FAILED || mprotect(memcpy(code, loop, sizeof loop), 4096, PROT_READ | PROT_EXEC))
        return 1;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    describe(path, argc > 1 ? argv[1] : "", code);
    enter(code);
    return 0;
}
