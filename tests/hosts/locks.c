/* Waits for locks whose holders are known. The first argument names a scene, and the second is how many
 * milliseconds a lock is held. A thread has the name of its operation. */
#include "capture/host.h"

#include <dfprof.h>

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define HOLD_MS atol(arguments[0])
#define STEP __attribute__((noipa)) static

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, index_lock = PTHREAD_MUTEX_INITIALIZER,
                       stripes[8];
static pthread_rwlock_t cache_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *mutex;
static pthread_barrier_t together;
static atomic_bool done;

BURNER(rewrite_table)

STEP void nap(long ms)
{
    CHECK(usleep((useconds_t)ms * 1000) == 0);
}

static void meet(void)
{
    pthread_barrier_wait(&together);
}

struct role {
    const char *name;
    void (*play)(void);
};

static void *play_role(void *argument)
{
    const struct role *role = argument;

    pthread_setname_np(pthread_self(), role->name);
    DF_OPERATION(role->name);
    role->play();
    return NULL;
}

/* Each role gets a thread and an operation. */
#define PLAY(...)                                                                                            \
    play((struct role[]){__VA_ARGS__}, sizeof((struct role[]){__VA_ARGS__}) / sizeof(struct role))

static void play(struct role *roles, unsigned count)
{
    pthread_t threads[8];

    pthread_barrier_init(&together, NULL, count);
    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(play_role, &roles[i]);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&together);
}

/* ---- Every kind of lock that records its owner ---- */

STEP void hold_mutex(void)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    meet();
    nap(HOLD_MS);
    CHECK(pthread_mutex_unlock(mutex) == 0);
}

STEP void want_mutex(void)
{
    meet();
    CHECK(pthread_mutex_lock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
}

STEP void want_mutex_in_time(void)
{
    meet();
    CHECK(pthread_mutex_timedlock(mutex, &(struct timespec){time(NULL) + 60, 0}) == 0);
    CHECK(pthread_mutex_unlock(mutex) == 0);
}

STEP void await_change(void)
{
    pthread_mutex_lock(mutex);
    meet();
    while (!done)
        pthread_cond_wait(&changed, mutex);
    pthread_mutex_unlock(mutex);
}

STEP void signal_and_hold(void)
{
    meet();
    pthread_mutex_lock(mutex);
    done = 1;
    pthread_cond_signal(&changed);
    nap(HOLD_MS);
    pthread_mutex_unlock(mutex);
}

static void hold_rwlock(int (*take)(pthread_rwlock_t *))
{
    CHECK(take(&cache_lock) == 0);
    meet();
    nap(HOLD_MS);
    CHECK(pthread_rwlock_unlock(&cache_lock) == 0);
}

STEP void hold_to_write(void)
{
    hold_rwlock(pthread_rwlock_wrlock);
}

STEP void hold_to_read(void)
{
    hold_rwlock(pthread_rwlock_rdlock);
}

STEP void want_to_read(void)
{
    meet();
    CHECK(pthread_rwlock_rdlock(&cache_lock) == 0 && pthread_rwlock_unlock(&cache_lock) == 0);
}

STEP void want_to_write(void)
{
    meet();
    CHECK(pthread_rwlock_wrlock(&cache_lock) == 0 && pthread_rwlock_unlock(&cache_lock) == 0);
}

static void use_mutex(pthread_mutex_t *chosen, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;

    CHECK(pthread_mutexattr_init(&attributes) == 0 && set(&attributes, value) == 0);
    CHECK(pthread_mutex_init(mutex = chosen, &attributes) == 0);
}

SCENE(types)
{
    use_mutex(&stripes[0], pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
    PLAY({"has_normal", hold_mutex}, {"normal", want_mutex});
    PLAY({"has_timed", hold_mutex}, {"timed", want_mutex_in_time});
    PLAY({"has_retaken", signal_and_hold}, {"retaken", await_change});
    use_mutex(&stripes[1], pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    PLAY({"has_recursive", hold_mutex}, {"recursive", want_mutex});
    use_mutex(&stripes[2], pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    PLAY({"has_checked", hold_mutex}, {"checked", want_mutex});
    use_mutex(&stripes[3], pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
    PLAY({"has_adaptive", hold_mutex}, {"adaptive", want_mutex});
    use_mutex(&stripes[4], pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    PLAY({"has_robust", hold_mutex}, {"robust", want_mutex});
    use_mutex(malloc(sizeof *mutex), pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    PLAY({"has_inheriting", hold_mutex}, {"inheriting", want_mutex});
    PLAY({"has_reading", hold_to_write}, {"reading", want_to_read});
    PLAY({"has_writing", hold_to_write}, {"writing", want_to_write});
}

/* ---- Words that only look like a mutex ---- */

static struct {
    union {
        sem_t semaphore;
        struct {
            atomic_int word, count, owner, users, kind;
        };
    };
} forged;

STEP void forge_and_release(void)
{
    forged.word = 2;
    forged.owner = gettid();
    forged.users = 1;
    meet();
    nap(HOLD_MS);
    forged.word = 0;
    syscall(SYS_futex, &forged.word, FUTEX_WAKE_PRIVATE, 1);
}

STEP void await_forged(void)
{
    meet();
    while (forged.word)
        syscall(SYS_futex, &forged.word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

STEP void post_later(void)
{
    sem_init(&forged.semaphore, 0, 0);
    forged.users = 1;
    meet();
    nap(HOLD_MS);
    sem_post(&forged.semaphore);
}

STEP void await_post(void)
{
    meet();
    CHECK(sem_wait(&forged.semaphore) == 0);
}

STEP void hold_stream(void)
{
    flockfile(stdout);
    meet();
    nap(HOLD_MS);
    funlockfile(stdout);
}

STEP void want_stream(void)
{
    meet();
    flockfile(stdout);
    funlockfile(stdout);
}

STEP void signal_later(void)
{
    meet();
    nap(HOLD_MS);
    pthread_mutex_lock(mutex);
    done = 1;
    pthread_mutex_unlock(mutex);
    pthread_cond_signal(&changed);
}

SCENE(decoys)
{
    mutex = &table_lock;
    PLAY({"forger", forge_and_release}, {"forged", await_forged});
    PLAY({"poster", post_later}, {"semaphore", await_post});
    PLAY({"printer", hold_stream}, {"stream", want_stream});
    PLAY({"reader", hold_to_read}, {"read_locked", want_to_write});
    PLAY({"signaller", signal_later}, {"condition", await_change});

    /* The child's copy names a thread of the parent, which goes on living. */
    pthread_mutex_lock(mutex);
    pid_t child = fork();
    if (!child) {
        DF_OPERATION("orphaned");
        uint64_t until_ns = clock_ns(CLOCK_REALTIME) + (uint64_t)HOLD_MS * 1000000;
        pthread_mutex_timedlock(
            mutex, &(struct timespec){(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)});
    }
    if (!child)
        exit(0);
    await_child(child);
}

/* ---- Several holders ---- */

static void take_in_turn(long after_ms, long for_ms)
{
    meet();
    nap(after_ms);
    pthread_mutex_lock(mutex);
    nap(for_ms);
    pthread_mutex_unlock(mutex);
}

STEP void go_second(void)
{
    take_in_turn(0, 2 * HOLD_MS);
}

STEP void go_last(void)
{
    take_in_turn(HOLD_MS / 2, 0);
}

SCENE(relay)
{
    mutex = &table_lock;
    PLAY({"first", hold_mutex}, {"second", go_second}, {"last", go_last});
}

static void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    meet();
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

STEP void table_then_index(void)
{
    lock_both(&table_lock, &index_lock);
}

STEP void index_then_table(void)
{
    lock_both(&index_lock, &table_lock);
}

STEP void rebuild_index(void)
{
    pthread_mutex_lock(&index_lock);
    meet();
    rewrite_table((double)HOLD_MS);
    pthread_mutex_unlock(&index_lock);
}

SCENE(chain)
{
    mutex = &table_lock;
    PLAY({"query", want_mutex}, {"insert", table_then_index}, {"reindex", rebuild_index});
}

STEP void announce(void)
{
    meet();
    CHECK(write(STDOUT_FILENO, "here\n", 5) == 5);
}

/* It never ends. */
SCENE(deadlock)
{
    PLAY({"deposit", table_then_index}, {"refund", index_then_table}, {"bystander", announce});
}

SCENE(shared)
{
    int ends[2];

    use_mutex(mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
              pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    {
        DF_OPERATION(child ? "parent" : "child");
        CHECK(child ? pthread_mutex_lock(mutex) == 0 && write(ends[1], "", 1) == 1
                    : read(ends[0], &(char){0}, 1) == 1);
        if (child)
            nap(HOLD_MS);
        else
            pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
    if (child)
        await_child(child);
}

/* ---- A service: most queries are quick, and a few meet a compaction. Its pool has no work. ---- */

STEP void *await_work(void *unused)
{
    pthread_mutex_lock(&index_lock);
    for (;;)
        pthread_cond_wait(&changed, &index_lock);
    return unused;
}

STEP void *await_events(void *unused)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    return unused;
}

static int listen_on_loopback(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(listener, (struct sockaddr *)address, sizeof *address) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)address, &(socklen_t){sizeof *address}) == 0);
    return listener;
}

STEP void *await_clients(void *unused)
{
    accept(listen_on_loopback(&(struct sockaddr_in){0}), NULL, NULL);
    return unused;
}

STEP void *compact(void *unused)
{
    pthread_setname_np(pthread_self(), "compactor");
    DF_OPERATION("compact");
    pthread_mutex_lock(&table_lock);
    meet();
    rewrite_table((double)HOLD_MS);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

STEP void look_up(void)
{
    pthread_mutex_lock(&table_lock);
    alpha(0.3);
    pthread_mutex_unlock(&table_lock);
}

SCENE(service)
{
    start_thread(await_work, NULL);
    start_thread(await_events, NULL);
    start_thread(await_clients, NULL);
    pthread_barrier_init(&together, NULL, 2);
    for (int i = 1; i <= 90; i++) {
        pthread_t compactor = i % 30 ? 0 : start_thread(compact, NULL);
        if (compactor)
            meet();
        {
            DF_OPERATION("query");
            look_up();
        }
        if (compactor)
            pthread_join(compactor, NULL);
    }
}

/* ---- Files and sockets ---- */

static int ends[2];

STEP void answer_later(void)
{
    nap(HOLD_MS);
    CHECK(write(ends[1], "", 1) == 1);
}

STEP void await_answer(void)
{
    CHECK(read(ends[0], &(char){0}, 1) == 1);
}

SCENE(io)
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);

    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(ends[0], (struct sockaddr *)&address, sizeof address) == 0);
    ends[1] = accept(listener, NULL, NULL);
    PLAY({"backend", answer_later}, {"call", await_answer});
    CHECK(mknod("queue.fifo", S_IFIFO | 0600, 0) == 0);
    ends[0] = ends[1] = open("queue.fifo", O_RDWR);
    PLAY({"producer", answer_later}, {"consume", await_answer});
    printf("%d\n", ntohs(address.sin_port));
}
