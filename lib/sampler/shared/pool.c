#include "sampler/shared/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "wire/discovery.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <unistd.h>

#define RELEASE_EVERY_NS (20 * DFP_MS)

static int create_memory(struct dfp_pool *pool, struct dfp_address *address)
{
    int mailbox_id;

    /* A program that root's host runs as another user must be able to find the capture. */
    pool->control = dfp_shm_create(sizeof *pool->control, geteuid() ? 0600 : 0644, &address->segment);
    pool->mailbox = pool->control ? dfp_shm_create(sizeof *pool->mailbox, 0600, &mailbox_id) : NULL;
    if (!pool->mailbox)
        return -errno;
    pool->control->mailbox = mailbox_id;
    return dfp_pool_v1_init(&pool->v1, *address);
}

int dfp_pool_init(struct dfp_pool *pool, struct dfp_error *err)
{
    struct dfp_address address = {.rank = dfp_mpi_rank()};

    *pool = (struct dfp_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .lowest_number = DFP_RINGS,
                              .origin_ns = dfp_now_ns(),
                              .allowed_filters = dfp_allowed_filters(getpid())};
    if (getrandom(&address.token, sizeof address.token, 0) < 0)
        return dfp_fail(err, -errno, NULL, "cannot get a random number: %s", strerror(errno));
    int rc = create_memory(pool, &address);
    if (rc < 0)
        return dfp_fail(err, rc, "allow shmget and shmat, and check 'ipcs -l' and 'ulimit -v'",
                        "cannot make System V shared memory: %s", strerror(-rc));

    struct dfp_control *control = pool->control;
    control->address = address;
    control->pid_namespace = dfp_pid_namespace();
    control->collector_pid = getpid();
    dfp_variable_print(control->variable, address, pool->v1.address.segment, pool->allowed_filters);
    control->version = DFP_WIRE_VERSION;
    return 0;
}

static void unmap_segment(struct dfp_adopted_segment *segment)
{
    munmap(segment->memory, dfp_segment_bytes(segment->ring_count));
    free(segment);
}

void dfp_pool_deinit(struct dfp_pool *pool)
{
    dfp_each (segment, &pool->segments)
        unmap_segment(*segment);
    dfp_each (slot, &pool->v1_slots)
        free(*slot);
    dfp_array_free(&pool->segments);
    dfp_array_free(&pool->v1_slots);
    dfp_array_free(&pool->slots);
    dfp_array_free(&pool->unused_handles);
    dfp_map_free(&pool->creators);
    dfp_pool_v1_deinit(&pool->v1);
    if (pool->mailbox)
        munmap(pool->mailbox, sizeof *pool->mailbox);
    if (pool->control)
        munmap(pool->control, sizeof *pool->control);
}

/* ---- Adopting ---- */

/* A host can name any segment on the machine, and the collector may be root. It writes only to one that has
 * the capture's token. */
static struct dfp_adopted_segment *map_segment(const struct dfp_pool *pool, int id)
{
    struct shmid_ds status;
    uint32_t count = shmctl(id, IPC_STAT, &status) < 0 ? 0 : (uint32_t)(status.shm_segsz / DFP_RING_BYTES);
    struct dfp_segment *memory =
        count && count <= DFP_SEGMENT_RING_LIMIT ? dfp_shm_attach(id, dfp_segment_bytes(count), 0) : NULL;

    if (!memory)
        return NULL;
    struct dfp_adopted_segment *segment = dfp_alloc(1, sizeof *segment + count * sizeof *segment->slots);
    *segment = (struct dfp_adopted_segment){id, status.shm_cpid, memory, count};
    if (memory->token == pool->control->address.token && memory->ring_count == count)
        return segment;
    unmap_segment(segment);
    return NULL;
}

static bool may_add(const struct dfp_pool *pool, const struct dfp_adopted_segment *segment)
{
    dfp_each (known, &pool->segments)
        if ((*known)->id == segment->id)
            return false;
    return segment->ring_count <= pool->unused_handles.len + pool->lowest_number - pool->v1_slots.len;
}

static void add_segment(struct dfp_pool *pool, struct dfp_adopted_segment *segment)
{
    for (uint32_t i = 0; i < segment->ring_count; i++) {
        uint64_t handle = pool->unused_handles.len ? pool->unused_handles.items[--pool->unused_handles.len]
                                                   : (uint64_t)--pool->lowest_number << DFP_SERIAL_BITS;
        segment->memory->rings[i].unused_handle = handle;
        segment->slots[i] =
            (struct dfp_ring_slot){.ring = &segment->memory->rings[i],
                                   .words = dfp_segment_words(segment->memory, segment->ring_count, i),
                                   .number = dfp_handle_ring(handle),
                                   .unused_serial = dfp_handle_serial(handle)};
    }
    pool->v1.control->ring_limit = DFP_MIN(pool->v1.ring_limit, pool->lowest_number);
    if (pool->control->sees_tasks)
        *dfp_map_slot(&pool->creators, (uint64_t)segment->creator, 0) =
            (uint32_t)DFP_MIN((dfp_now_ns() - pool->origin_ns) / DFP_MS + 1, UINT32_MAX);
    dfp_push(&pool->segments, segment);
    pool->changed = true;
}

int dfp_pool_adopt(struct dfp_pool *pool, int id)
{
    struct dfp_adopted_segment *segment = map_segment(pool, id);

    pthread_mutex_lock(&pool->lock);
    bool adopts = segment && may_add(pool, segment);
    if (adopts)
        add_segment(pool, segment);
    pthread_mutex_unlock(&pool->lock);
    if (segment && !adopts)
        unmap_segment(segment);
    return adopts ? 0 : -ENOMEM;
}

/* ---- Letting go ---- */

uint64_t dfp_pool_forget_creator(struct dfp_pool *pool, pid_t pid)
{
    pthread_mutex_lock(&pool->lock);
    uint32_t ms = dfp_map_get(&pool->creators, (uint64_t)pid, 0);
    dfp_map_remove(&pool->creators, (uint64_t)pid, 0);
    pthread_mutex_unlock(&pool->lock);
    return !ms ? 0 : ms == UINT32_MAX ? UINT64_MAX : pool->origin_ns + ms * DFP_MS;
}

static uint32_t other_users(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 && status.shm_nattch ? (uint32_t)status.shm_nattch - 1 : 0;
}

/* The states are read after the count, since a host may begin to use a ring and leave between the two. */
static bool is_abandoned(const struct dfp_adopted_segment *segment)
{
    for (uint32_t i = 0; i < segment->ring_count; i++)
        if (segment->slots[i].consumer)
            return false;
    if (other_users(segment->id))
        return false;
    for (uint32_t i = 0; i < segment->ring_count; i++)
        if (segment->slots[i].ring->state == DFP_RING_IN_USE)
            return false;
    return true;
}

static void release_abandoned(struct dfp_pool *pool)
{
    for (uint32_t i = pool->segments.len; i--;) {
        struct dfp_adopted_segment *segment = pool->segments.items[i];
        if (!is_abandoned(segment))
            continue;
        for (const struct dfp_ring_slot *slot = segment->slots; slot < segment->slots + segment->ring_count;
             slot++)
            dfp_push(&pool->unused_handles, (uint64_t)slot->number << DFP_SERIAL_BITS | slot->unused_serial);
        unmap_segment(segment);
        pool->segments.items[i] = pool->segments.items[--pool->segments.len];
        pool->changed = true;
    }
}

static void add_v1_slots(struct dfp_pool *pool)
{
    uint32_t used = pool->v1.control->rings_used;

    used = DFP_MIN(used, DFP_MIN(pool->v1.ring_limit, pool->lowest_number));
    for (uint32_t number = pool->v1_slots.len; number < used; number++) {
        struct dfp_ring_slot *slot = dfp_alloc(1, sizeof *slot);
        *slot = (struct dfp_ring_slot){.ring = &pool->v1.control->rings[number],
                                       .words = dfp_pool_v1_words(&pool->v1, number),
                                       .number = number,
                                       .is_v1 = true};
        dfp_push(&pool->v1_slots, slot);
        pool->changed = true;
    }
}

void dfp_pool_refresh(struct dfp_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    add_v1_slots(pool);
    if (pool->segments.len && dfp_now_ns() >= pool->next_release_ns) {
        release_abandoned(pool);
        pool->next_release_ns = dfp_now_ns() + RELEASE_EVERY_NS + pool->segments.len * 100 * DFP_US;
    }
    if (pool->changed) {
        pool->slots.len = 0;
        dfp_each (slot, &pool->v1_slots)
            dfp_push(&pool->slots, *slot);
        dfp_each (segment, &pool->segments)
            for (uint32_t i = 0; i < (*segment)->ring_count; i++)
                dfp_push(&pool->slots, &(*segment)->slots[i]);
    }
    pool->changed = false;
    pthread_mutex_unlock(&pool->lock);
}

/* ---- Users ---- */

/* An owner could have opened the memory to all, so its mode is set anew. */
static int give_to(int id, uid_t user)
{
    struct shmid_ds status;

    if (shmctl(id, IPC_STAT, &status) < 0)
        return -errno;
    status.shm_perm.uid = user;
    status.shm_perm.mode = 0600;
    return shmctl(id, IPC_SET, &status) < 0 ? -errno : 0;
}

int dfp_pool_admit(const struct dfp_pool *pool, uid_t user, uint64_t version)
{
    int rc = version == DFP_WIRE_VERSION_1 ? 0 : give_to(pool->control->mailbox, user);

    for (unsigned i = 0; version == DFP_WIRE_VERSION_1 && rc == 0 && i < pool->v1.id_count; i++)
        rc = give_to(pool->v1.ids[i], user);
    return rc;
}

uint32_t dfp_pool_users(const struct dfp_pool *pool)
{
    return other_users(pool->control->mailbox) + other_users(pool->v1.ids[0]);
}
