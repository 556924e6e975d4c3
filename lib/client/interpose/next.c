#include "client/interpose/next.h"

#include "client/copies.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#define IF_PRESENT __attribute__((weak, visibility("default")))
void __sanitizer_get_allocated_size(void) IF_PRESENT; /* in every sanitizer that has its own malloc */
void _ZSt17__throw_bad_allocv(void) IF_PRESENT;
void *_Znwm(size_t bytes) DFP_EXPORTED, *_ZnwmSt11align_val_t(size_t bytes, size_t alignment) DFP_EXPORTED;
void _ZdlPv(void *block) DFP_EXPORTED;

#define FUNCTION(function) ((dfp_next_function *)(void (*)(void))(function))

const bool dfp_interposes = true;
DFP_THREAD_LOCAL struct dfp_countdown dfp_countdown;
DFP_THREAD_LOCAL void *dfp_new_sites[2];

/* ---- Stand-ins ----
 *
 * A C program has no C++ runtime to go on to, yet a C++ library that it loads later binds to our operators.
 * They then do what the standard says. */

static void *quiet_new(size_t bytes)
{
    return malloc(bytes + !bytes);
}

static void *quiet_aligned_new(size_t bytes, size_t alignment)
{
    return memalign(alignment, bytes + !bytes);
}

/* Only a C++ runtime can call the handler and throw. The caller may have one of its own. */
static void *fail_new(const char *name, size_t bytes, size_t alignment)
{
    Dl_info caller = {0}, own = {0}, found;

    dladdr(dfp_new_sites[0], &caller);
    dladdr(&dfp_next, &own);
    const char *const files[] = {caller.dli_fname, "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        void *library = files[i] ? dlopen(files[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = library ? dlsym(library, name) : NULL;
        if (function && dladdr(function, &found) && found.dli_fbase != own.dli_fbase &&
            function != dlsym(RTLD_DEFAULT, name))
            return FUNCTION(function)(bytes, alignment);
    }
    if (_ZSt17__throw_bad_allocv)
        _ZSt17__throw_bad_allocv();
    abort(); /* as a runtime does when nothing can catch its exception */
}

static void *plain_new(size_t bytes)
{
    return quiet_new(bytes) ?: fail_new("_Znwm", bytes, 0);
}

static void *aligned_new(size_t bytes, size_t alignment)
{
    return quiet_aligned_new(bytes, alignment) ?: fail_new("_ZnwmSt11align_val_t", bytes, alignment);
}

/* These are the program's own, if it has any. */
#define as_new _Znwm
#define as_aligned_new _ZnwmSt11align_val_t
#define as_delete _ZdlPv
#define as_free free
#define as_realloc realloc

/* ---- Finding the next ---- */

static DFP_THREAD_LOCAL bool is_finding;

/* The loader may be the caller, long before any constructor. Before glibc 2.34 dlsym allocates, but gets by
 * if it cannot. */
static bool find_c_functions(void)
{
    if (is_finding)
        return false;
    is_finding = true;
#define X(name) dfp_next.name = FUNCTION(dlsym(RTLD_NEXT, #name));
    DFP_C_FUNCTIONS(X)
#undef X
    is_finding = false;
    return true;
}

static bool find_later_functions(void)
{
    int saved_errno = errno;

#define X(name, stand_in) dfp_next.name = FUNCTION(dlsym(RTLD_NEXT, #name)) ?: FUNCTION(stand_in);
    DFP_LATER_FUNCTIONS(X)
#undef X
    dlerror();
    errno = saved_errno;
    return true;
}

#define FIRST_CALL(name, find)                                                                               \
    static void *first_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f)  \
    {                                                                                                        \
        return find() || dfp_next.name != FUNCTION(first_##name) ? dfp_next.name(a, b, c, d, e, f) : NULL;   \
    }
#define X(name) FIRST_CALL(name, find_c_functions)
DFP_C_FUNCTIONS(X)
#undef X
#define X(name, stand_in) FIRST_CALL(name, find_later_functions)
DFP_LATER_FUNCTIONS(X)
#undef X

static _Atomic uint8_t empty_filter[DFP_FILTER_BYTES];

#define X(name, ...) .name = FUNCTION(first_##name),
struct dfp_next dfp_next = {.filter = empty_filter, DFP_C_FUNCTIONS(X) DFP_LATER_FUNCTIONS(X)};
#undef X

/* ---- Starting ---- */

/* The loaded part of a file that holds an address. */
struct segment {
    uintptr_t start, bytes;
    const char *file;
};

static int look_for_segment(struct dl_phdr_info *object, size_t size, void *context)
{
    struct segment *found = context;

    (void)size;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && found->start - start < part->p_memsz) {
            *found = (struct segment){start, part->p_memsz, object->dlpi_name};
            return true;
        }
    }
    return false;
}

static struct segment segment_of(dfp_next_function *function)
{
    struct segment found = {(uintptr_t)function, 0, ""};

    dl_iterate_phdr(look_for_segment, &found);
    return found;
}

static bool is_ours(const char *name)
{
    return segment_of(FUNCTION(dlsym(RTLD_DEFAULT, name))).start == segment_of(FUNCTION(is_ours)).start;
}

/* libstdc++'s forms of delete only call each other and then free, each time by way of us. Unless the program
 * has replaced one of those, they can go straight to the allocator. */
static void shorten_deletes(void)
{
    bool may = is_ours("free");

#define X(name, stand_in)                                                                                    \
    may = may &&                                                                                             \
          (#name[0] != '_' || (strstr(segment_of(dfp_next.name).file, "/libstdc++.so") && is_ours(#name)));
    DFP_DELETE_FUNCTIONS(X)
#undef X
#define X(name, stand_in) dfp_next.name = may && #name[0] == '_' ? dfp_next.free : dfp_next.name;
    DFP_DELETE_FUNCTIONS(X)
#undef X
}

/* Whether this way to allocate comes by our malloc. Allocators differ in that by version and by form, so it
 * is tried. The operators of a C++ runtime are not, since they may call the program's before its time. */
static bool comes_by_us(dfp_next_function *allocate, dfp_next_function *release)
{
    enum { PROBE_BYTES = 64, AMPLE = 1 << 20 };
    static const char nothrow;

    dfp_countdown.left = AMPLE;
    void *volatile block = allocate(PROBE_BYTES, sizeof(max_align_t), &nothrow);
    bool came = dfp_countdown.left != AMPLE;
    dfp_countdown.left = 0;
    release((uintptr_t)block);
    return came;
}

static size_t counts(dfp_next_function *new, bool of_array)
{
    return (uintptr_t) new - dfp_next.allocator_start < dfp_next.allocator_bytes &&
                   !comes_by_us(new, of_array ? dfp_next._ZdaPv : dfp_next._ZdlPv)
               ? SIZE_MAX
               : 0;
}

/* Or the children of one parent would all take their first sample at the same byte. */
static void draw_afresh(void)
{
    dfp_countdown.left = dfp_countdown.distance = 0;
}

/* After that of the client, which has joined any capture. */
__attribute__((constructor(102))) static void construct(void)
{
    const struct dfp_heap_entries *heap = dfp_leader_heap();
    dfp_next_function *volatile programs_malloc = FUNCTION(malloc);
    const char *preloads = secure_getenv("LD_PRELOAD");

    find_c_functions();
    find_later_functions();
    enum dfp_heap_sight sight = __sanitizer_get_allocated_size                 ? DFP_HEAP_SANITIZED
                                : comes_by_us(programs_malloc, FUNCTION(free)) ? DFP_HEAP_SEEN
                                                                               : DFP_HEAP_OTHER_MALLOC;
    if (heap)
        heap->tell(sight);
    if (preloads && strstr(preloads, DFP_HEAP_LIBRARY))
        dfp_leader()->lead(true);
    if (!heap || sight != DFP_HEAP_SEEN)
        return;
    struct segment allocator = segment_of(dfp_next.malloc);
    dfp_next.allocator_start = allocator.start;
    dfp_next.allocator_bytes = allocator.bytes;
    shorten_deletes();
#define X(name, stand_in) dfp_next.counts##name = counts(dfp_next.name, !strncmp(#name, "_Zna", 4));
    DFP_NEW_FUNCTIONS(X)
#undef X
    pthread_atfork(NULL, NULL, draw_afresh);
    dfp_next.heap = heap;
}
