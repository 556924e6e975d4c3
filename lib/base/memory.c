#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void dfp_out_of_memory(void)
{
    fputs("dfprof: out of memory; raise the memory limit, or use a smaller input\n", stderr);
    _exit(2);
}

void *dfp_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        dfp_out_of_memory();
    return memory;
}

void *dfp_realloc(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count ? count : 1, size ? size : 1);
    if (!memory)
        dfp_out_of_memory();
    return memory;
}

char *dfp_format(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        dfp_out_of_memory();
    return text;
}
