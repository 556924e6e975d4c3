#include "collector/waits/locks.h"

#include "base/text.h"
#include "sampler/proc.h"
#include "symbols/from_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* A program can make locks without end, and every name is kept. */
enum { KEPT_LOCKS = 4096, MOST_NAMES = 16384 };

void dfp_locks_deinit(struct dfp_locks *locks)
{
    dfp_each (lock, &locks->all) {
        dfp_array_free(&(*lock)->stretches);
        free(*lock);
    }
    dfp_array_free(&locks->all);
    dfp_map_free(&locks->by_address);
    dfp_map_free(&locks->by_file);
    dfp_futex_code_free(&locks->code);
}

/* ---- Names ---- */

struct search {
    uint64_t address, device, inode, offset;
    char name[128];
};

static void find_shared_mapping(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct search *s = context;

    (void)executable;
    if (s->address - mapping->start >= mapping->len || (!mapping->inode && !mapping->device))
        return;
    s->device = mapping->device;
    s->inode = mapping->inode;
    s->offset = mapping->file_offset + s->address - mapping->start;
    if (!strncmp(mapping->path, "/dev/zero", strlen("/dev/zero")))
        snprintf(s->name, sizeof s->name, "[shared memory %" PRIu64 "]+0x%" PRIx64, s->inode, s->offset);
    else
        snprintf(s->name, sizeof s->name, "%.100s+0x%" PRIx64, dfp_basename(mapping->path), s->offset);
}

static uint32_t name_by_address(struct dfp_waits *w, const char *text)
{
    uint32_t known = dfp_intern_find(&w->emitter->texts, text, strlen(text));

    return known ? known
                 : dfp_emit_text(w->emitter, w->locks.names_made++ < MOST_NAMES ? text : "(other locks)");
}

static uint32_t name_by_symbol(struct dfp_waits *w, struct dfp_location data)
{
    char key[64];

    snprintf(key, sizeof key, "data %u+0x%" PRIx64, data.binary->id, data.address);
    uint32_t known = dfp_intern_find(&w->emitter->texts, key, strlen(key));
    if (known || w->locks.names_made++ >= MOST_NAMES)
        return known ? known : name_by_address(w, key);
    struct dfp_data_name_job job = {data, dfp_emit_text(w->emitter, key)};
    dfp_emit_value(w->emitter, DFP_JOB_DATA_NAME, 0, job);
    return job.text;
}

/* No event tells of an unmapping, and a heap may since have grown where a library was. */
static bool is_still_loaded(pid_t tid, struct dfp_location data, uint64_t runtime_addr)
{
    const GElf_Phdr *first = dfp_image_segment(&data.binary->for_unwinding, PT_LOAD);
    char magic[SELFMAG] = "";

    if (!first || first->p_offset)
        return true;
    if (!dfp_read_memory(tid, runtime_addr - data.address + first->p_vaddr, magic, sizeof magic))
        return errno != EFAULT;
    return !memcmp(magic, ELFMAG, sizeof magic);
}

static uint32_t add_lock(struct dfp_locks *locks, uint32_t name, uint64_t layout, bool shared)
{
    struct dfp_lock *lock = dfp_alloc(1, sizeof *lock);

    *lock = (struct dfp_lock){.name = name, .layout = layout, .shared = shared};
    TAILQ_INIT(&lock->waiters);
    return dfp_push(&locks->all, lock) + 1;
}

/* The shared flag says little, as glibc sets it for every robust mutex. Processes may map one lock at
 * different addresses, so it goes by its file. */
static uint32_t find_or_add(struct dfp_waits *w, const struct dfp_live_thread *thread, struct dfp_futex futex)
{
    const struct dfp_space *space = thread->process->space;
    struct dfp_location data = dfp_space_locate_data(space, futex.address);
    struct search s = {.address = futex.address};

    if (data.binary && is_still_loaded(thread->tid, data, futex.address))
        return add_lock(&w->locks, name_by_symbol(w, data), dfp_space_layout(space), false);
    if (!futex.is_private && dfp_records_owner(futex.object))
        dfp_maps_visit(thread->tid, find_shared_mapping, &s);
    if (!*s.name) {
        snprintf(s.name, sizeof s.name, "0x%" PRIx64, futex.address);
        bool is_lock = futex.object <= DFP_FUTEX_LOCK;
        return add_lock(&w->locks, is_lock ? name_by_address(w, s.name) : 0, 0, false);
    }
    uint32_t *place = dfp_map_slot(&w->locks.by_file, dfp_hash_pair(s.device, s.inode), s.offset);
    return *place = *place ? *place : add_lock(&w->locks, name_by_address(w, s.name), 0, true);
}

struct dfp_lock *dfp_lock_at(struct dfp_waits *w, const struct dfp_live_thread *thread,
                             struct dfp_futex futex)
{
    uint32_t *place =
        dfp_map_slot(&w->locks.by_address, (uint64_t)thread->process->id << 8 | futex.object, futex.address);
    const struct dfp_lock *known = *place ? w->locks.all.items[*place - 1] : NULL;

    /* Another library may have been loaded where it was. */
    if (!known || (known->layout && known->layout != dfp_space_layout(thread->process->space) &&
                   TAILQ_EMPTY(&known->waiters)))
        *place = find_or_add(w, thread, futex);
    return w->locks.all.items[*place - 1];
}

static void renumber(struct dfp_map *map, const uint32_t *moved_to)
{
    struct dfp_map kept = {0};

    for (const struct dfp_map_entry *entry = map->entries; entry && entry < map->entries + map->cap; entry++)
        if (entry->used && moved_to[entry->value])
            *dfp_map_slot(&kept, entry->a, entry->b) = moved_to[entry->value];
    dfp_map_free(map);
    *map = kept;
}

void dfp_locks_trim(struct dfp_locks *locks, uint32_t threads)
{
    if (locks->by_address.len + locks->all.len < 2 * (size_t)(KEPT_LOCKS + threads))
        return;
    uint32_t *moved_to = dfp_alloc(locks->all.len + 1, sizeof *moved_to), len = 0;

    for (uint32_t i = 0; i < locks->all.len; i++) {
        struct dfp_lock *lock = locks->all.items[i];
        if (TAILQ_EMPTY(&lock->waiters)) {
            dfp_array_free(&lock->stretches);
            free(lock);
        } else {
            locks->all.items[len] = lock;
            moved_to[i + 1] = ++len;
        }
    }
    locks->all.len = len;
    renumber(&locks->by_address, moved_to);
    renumber(&locks->by_file, moved_to);
    free(moved_to);
}

/* ---- Owners ---- */

/* The number that the thread knows itself by. */
static pid_t inner_tid_of(const struct dfp_live_thread *thread)
{
    struct dfp_waiter *waiter = thread->waiter;
    const struct dfp_live_thread *first = thread->process->threads.items[0];

    if (!waiter->inner_tid && thread != first && inner_tid_of(first) && !first->waiter->in_inner_namespace)
        waiter->inner_tid = thread->tid;
    if (!waiter->inner_tid)
        waiter->inner_tid =
            dfp_proc_inner_tid(thread->process->pid, thread->tid, &waiter->in_inner_namespace);
    return waiter->inner_tid;
}

/* A forked child can inherit a private lock with its parent's thread as the owner, which is then no holder.
 */
struct dfp_live_thread *dfp_lock_owner(struct dfp_waits *w, const struct dfp_lock *lock,
                                       const struct dfp_live_thread *waiting, pid_t inner_tid)
{
    struct dfp_live_thread *found = NULL;

    if (!lock->shared && inner_tid_of(waiting) && !waiting->waiter->in_inner_namespace) {
        found = dfp_find_thread(w->tasks, inner_tid);
        return found && found->process == waiting->process ? found : NULL;
    }
    dfp_each (thread, lock->shared ? &w->tasks->threads : &waiting->process->threads) {
        if (inner_tid_of(*thread) != inner_tid)
            continue;
        if (found)
            return NULL;
        found = *thread;
    }
    return found;
}
