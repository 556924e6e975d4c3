/* Runs code that is not mapped from its file.
 *
 *     moved text              moves its own text onto anonymous memory, says so, and computes; with a
 *                             further argument, for minutes
 *     moved memfd LIBRARY     loads the library from a memfd
 *     moved reuse LIBRARY     unloads the library, and generates other code where its function was
 */
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { PAGE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

extern char _init[], etext[];

static char *page_of(void *address)
{
    return (char *)((uintptr_t)address & -(uintptr_t)PAGE);
}

static OWN_FRAME void after_the_move(void)
{
    SPIN();
}

static OWN_FRAME int move_text(long rounds)
{
    char *text = page_of(_init);
    size_t len = (size_t)(page_of(etext + PAGE - 1) - text);
    void *copy = memcpy(mmap(NULL, len, ALL, PRIVATE, -1, 0), text, len);

    if (mremap(copy, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
        mprotect(text, len, PROT_READ | PROT_EXEC) || write(STDOUT_FILENO, "moved\n", 6) < 0)
        return 1;
    while (rounds--)
        after_the_move();
    return 0;
}

static OWN_FRAME int load_from_memfd(const char *library)
{
    int fd = memfd_create("plugin", 0);
    char path[32];

    sendfile(fd, open(library, O_RDONLY), NULL, 1 << 24);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void (*entry)(void) = dlsym(dlopen(path, RTLD_NOW), "library_entry");
    for (int i = 0; i < 8; i++)
        entry();
    return 0;
}

static OWN_FRAME int reuse_address(const char *library)
{
    static const char loop[] = "\x48\xff\xcf\x75\xfb\xc3"; /* 1: dec %rdi; jnz 1b; ret */
    void *handle = dlopen(library, RTLD_NOW), *entry = dlsym(handle, "library_entry");

    dlclose(handle);
    if (mmap(page_of(entry), PAGE, ALL, PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED)
        return 1;
    ((void (*)(long))memcpy(entry, loop, sizeof loop))(4 * SPIN_TURNS);
    return 0;
}

OWN_FRAME int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "text"))
        return move_text(argc > 2 ? 10000 : 1);
    return !strcmp(argv[1], "memfd") ? load_from_memfd(argv[2]) : reuse_address(argv[2]);
}
