/* The layouts and protocols are those of glibc's nptl on x86_64, from 2.25 on. */
#include "collector/waits/futex.h"

#include "symbols/from_memory.h"
#include "symbols/guard.h"
#include "symbols/symtab.h"

#include <linux/futex.h>
#include <string.h>

const char *const dfp_futex_object_names[DFP_FUTEX_OBJECTS] = {
    "", "mutex", "mutex", "rwlock", "lock", "semaphore", "condition", "barrier", "thread", "futex"};

enum { LOCK_PI2 = 13 /* newer than some systems' headers */, FRAMES_IN_LIBC = 4 };

/* A mutex's word is CONTENDED under its priority ceiling, unless the mutex is robust or inherits priority. */
enum { CONTENDED = 2, BELOW_CEILING = (1 << 19) - 1 };
enum { KIND_ROBUST = 16, KNOWN_KIND_BITS = 3 | KIND_ROBUST | 64 | 128 | 256 | 512 };
enum { WRITE_LOCKED = 3, READERS_WAIT = 4, FUTEX_USED = 2 };

struct mutex {
    uint32_t lock, count, owner, users, kind;
};

struct rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, padding[2], writer;
};

struct waiting_function {
    uint64_t start, size;
    enum dfp_futex_object object;
};

struct dfp_futex_library {
    bool read, is_shared_glibc;
    DFP_ARRAY(struct waiting_function) functions; /* none unless it has glibc's threads */
};

void dfp_futex_code_free(struct dfp_futex_code *code)
{
    dfp_each (library, &code->libraries)
        dfp_array_free(&library->functions);
    dfp_array_free(&code->libraries);
}

static enum dfp_futex_object object_of_function(const char *name)
{
    static const struct {
        const char *prefix;
        enum dfp_futex_object object;
    } functions[] = {{"lll_lock_wait_private", DFP_FUTEX_LOCK}, {"pthread_once", DFP_FUTEX_LOCK},
                     {"pthread_mutex_", DFP_FUTEX_MUTEX},       {"pthread_rwlock_", DFP_FUTEX_RWLOCK},
                     {"pthread_cond_", DFP_FUTEX_CONDITION},    {"pthread_barrier_", DFP_FUTEX_BARRIER},
                     {"pthread_clockjoin", DFP_FUTEX_THREAD},   {"new_sem_wait", DFP_FUTEX_SEMAPHORE}};

    for (size_t i = 0; i < DFP_COUNT(functions); i++)
        if (!strncmp(name, functions[i].prefix, strlen(functions[i].prefix)))
            return functions[i].object;
    return strcmp(name, "syscall") ? DFP_FUTEX_NONE : DFP_FUTEX_UNKNOWN;
}

/* Says whether the table is glibc's: musl has the same functions, over other layouts. */
static bool read_functions(struct dfp_futex_library *library, const struct dfp_image *image, uint32_t section)
{
    struct dfp_symtab table = {0};
    bool is_glibc = false;

    dfp_guard_begin();
    dfp_symtab_add(&table, image, section);
    dfp_each (symbol, &table.symbols) {
        const char *name = symbol->name + strspn(symbol->name, "_");
        struct waiting_function function = {symbol->start, symbol->size, object_of_function(name)};
        is_glibc |= !strcmp(name, "lll_lock_wait_private") || !strcmp(name, "pthread_cleanup_push_defer");
        if (function.object)
            dfp_push(&library->functions, function);
    }
    is_glibc = dfp_guard_end() && is_glibc;
    library->functions.len = is_glibc ? library->functions.len : 0;
    dfp_symtab_deinit(&table);
    return is_glibc;
}

static const struct dfp_futex_library *library_of(struct dfp_futex_code *code,
                                                  const struct dfp_binary *binary)
{
    if (binary->id >= code->libraries.len)
        dfp_resize(&code->libraries, binary->id + 1);

    struct dfp_futex_library *library = &code->libraries.items[binary->id];
    const struct dfp_image *image = &binary->for_unwinding;
    if (!library->read && image->elf) {
        library->is_shared_glibc = read_functions(library, image, SHT_DYNSYM);
        if (!library->is_shared_glibc && !dfp_image_segment(image, PT_INTERP))
            read_functions(library, image, SHT_SYMTAB);
    }
    library->read = true;
    return library;
}

/* What the innermost of glibc's named functions waits for. NONE: it is glibc's code, but has no name, as
 * after a tail call in a stripped library. UNKNOWN: the call is not glibc's own. */
static enum dfp_futex_object object_of_code(struct dfp_futex_code *code, const struct dfp_unwinder *unwinder,
                                            const uint32_t *locations, uint32_t depth)
{
    const struct dfp_binary *binary = depth ? dfp_unwinder_location(unwinder, *locations).binary : NULL;

    if (!binary)
        return DFP_FUTEX_UNKNOWN;
    const struct dfp_futex_library *library = library_of(code, binary);
    for (uint32_t i = 0; i < DFP_MIN(depth, FRAMES_IN_LIBC); i++) {
        struct dfp_location frame = dfp_unwinder_location(unwinder, locations[i]);
        if (frame.binary != binary)
            return library->is_shared_glibc ? DFP_FUTEX_NONE : DFP_FUTEX_UNKNOWN;
        dfp_each (function, &library->functions)
            if (frame.address - function->start < function->size)
                return function->object;
    }
    return library->is_shared_glibc && depth > 1 ? DFP_FUTEX_NONE : DFP_FUTEX_UNKNOWN;
}

/* Writers wait on their own word. Readers, and a writer that waits for readers, wait on the phase's; readers
 * that give way to writers wait on the first. */
static uint64_t rwlock_around(uint64_t word, uint32_t value)
{
    return word - (word % 8               ? offsetof(struct rwlock, writers_futex)
                   : value < READERS_WAIT ? offsetof(struct rwlock, phase_futex)
                                          : 0);
}

struct dfp_futex dfp_futex_of(struct dfp_futex_code *code, const struct dfp_unwinder *unwinder,
                              const uint32_t *locations, uint32_t depth, const uint64_t *registers)
{
    int operation = (int)registers[DFP_RSI] & FUTEX_CMD_MASK;
    uint32_t value = (uint32_t)registers[DFP_RDX];
    struct dfp_futex futex = {object_of_code(code, unwinder, locations, depth), registers[DFP_RDI],
                              registers[DFP_RSI] & FUTEX_PRIVATE_FLAG};
    bool plain = operation == FUTEX_WAIT, timed = registers[DFP_R10];
    bool like_mutex = (value & BELOW_CEILING) == CONTENDED || value & FUTEX_WAITERS;

    if (operation == FUTEX_LOCK_PI ||
        operation == LOCK_PI2) /* the kernel itself fixes what this word holds */
        futex.object = DFP_FUTEX_PI;
    else if (!plain && operation != FUTEX_WAIT_BITSET)
        futex.object = DFP_FUTEX_UNKNOWN;
    else if (futex.object == DFP_FUTEX_RWLOCK)
        futex.address = rwlock_around(futex.address, value);
    else if (futex.object == DFP_FUTEX_CONDITION && plain && like_mutex) /* it is taking its mutex back */
        futex.object = DFP_FUTEX_MUTEX;
    else if (futex.object == DFP_FUTEX_UNKNOWN &&
             value == CONTENDED) /* as in Drepper's "Futexes are tricky" */
        futex.object = DFP_FUTEX_LOCK;
    else if (futex.object == DFP_FUTEX_NONE)
        futex.object = like_mutex && (plain || timed) ? DFP_FUTEX_MUTEX
                       : plain                        ? DFP_FUTEX_LOCK
                       : value                        ? DFP_FUTEX_THREAD
                                                      : DFP_FUTEX_SEMAPHORE;
    return futex;
}

static bool read_object(pid_t reader, uint64_t address, void *object, size_t bytes)
{
    return dfp_read_memory(reader, address, object, bytes) == bytes;
}

static struct dfp_futex_owner owner_in_word(uint32_t word)
{
    return (struct dfp_futex_owner){(pid_t)(word & FUTEX_TID_MASK), word & FUTEX_WAITERS};
}

static struct dfp_futex_owner owner_of_mutex(const struct mutex *mutex)
{
    uint32_t state = mutex->lock & BELOW_CEILING;

    if (mutex->kind & ~(uint32_t)KNOWN_KIND_BITS)
        return (struct dfp_futex_owner){0};
    if (mutex->kind & KIND_ROBUST)
        return owner_in_word(mutex->lock);
    if (!state || state > CONTENDED || mutex->owner > FUTEX_TID_MASK)
        return (struct dfp_futex_owner){0};
    return (struct dfp_futex_owner){mutex->users ? (pid_t)mutex->owner : 0, state == CONTENDED};
}

static struct dfp_futex_owner owner_of_rwlock(const struct rwlock *lock)
{
    if ((lock->readers & WRITE_LOCKED) != WRITE_LOCKED || lock->padding[0] || lock->padding[1] ||
        lock->writer > FUTEX_TID_MASK)
        return (struct dfp_futex_owner){0};
    return (struct dfp_futex_owner){(pid_t)lock->writer,
                                    (lock->phase_futex | lock->writers_futex) & FUTEX_USED ||
                                        lock->readers & READERS_WAIT};
}

struct dfp_futex_owner dfp_futex_owner_of(pid_t reader, struct dfp_futex futex)
{
    struct mutex mutex;
    struct rwlock rwlock;
    uint32_t word;

    if (futex.object == DFP_FUTEX_MUTEX && read_object(reader, futex.address, &mutex, sizeof mutex))
        return owner_of_mutex(&mutex);
    if (futex.object == DFP_FUTEX_RWLOCK && read_object(reader, futex.address, &rwlock, sizeof rwlock))
        return owner_of_rwlock(&rwlock);
    if (futex.object == DFP_FUTEX_PI && read_object(reader, futex.address, &word, sizeof word))
        return owner_in_word(word);
    return (struct dfp_futex_owner){0};
}
