/* Prints the nanoseconds of CPU time, and the bytes, that the writer spends on a scope row, when it is fed as
 * the collector feeds it: short nested scopes from a few threads, flushed every two megabytes. */
#include "artifact/writer.h"
#include "base/clock.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OPERATIONS = 2000000, PHASES = 3, THREADS = 4, BATCH = 500, FLUSH_BYTES = 2 << 20 };

static void fill_tables(struct dfp_profile *p, uint32_t names[PHASES + 1])
{
    static const char *const words[] = {"query", "parse", "plan", "execute"};

    dfp_profile_init(p);
    dfp_push(&p->processes, (struct dfp_process){.pid = 1, .rank = -1});
    for (uint64_t tid = 1; tid <= THREADS; tid++)
        dfp_push(&p->threads, (struct dfp_thread){.tid = tid, .process = 1});
    for (uint32_t i = 0; i <= PHASES; i++) {
        names[i] = dfp_profile_text(p, words[i]);
        dfp_profile_frame(p, (struct dfp_frame){.address = i + 1});
    }
}

int main(void)
{
    struct dfp_profile tables;
    struct dfp_error err;
    uint32_t names[PHASES + 1];
    uint64_t serial = 0, now_ns[THREADS] = {0};
    int fd = memfd_create("profile", 0);

    fill_tables(&tables, names);
    uint64_t began_ns = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct dfp_writer *writer = dfp_writer_open(fd, "memory", &tables);
    for (uint32_t i = 0; i < OPERATIONS; i++) {
        uint32_t thread = i / BATCH % THREADS;
        uint64_t noise = dfp_hash_pair(i, 1), *now = &now_ns[thread], parent = ++serial;
        struct dfp_scope operation = {.start_ns = *now, .thread = thread + 1, .name = names[0], .site = 1};
        uint64_t in_phases_ns = 0;
        for (uint32_t k = 1; k <= PHASES; k++, noise >>= 16) {
            struct dfp_scope phase = {.thread = thread + 1, .name = names[k], .site = k + 1};
            phase.start_ns = *now += 20 + (noise >> 8 & 15);
            phase.end_ns = *now += phase.self_active_ns = 60 * k + (noise & 127);
            in_phases_ns += phase.self_active_ns;
            dfp_writer_scope(writer, ++serial, parent, &phase);
        }
        operation.end_ns = *now += 20;
        operation.self_active_ns = operation.end_ns - operation.start_ns - in_phases_ns;
        dfp_writer_scope(writer, parent, 0, &operation);
        if (dfp_writer_pending(writer) > FLUSH_BYTES)
            dfp_writer_flush(writer, &err);
    }
    int rc = dfp_writer_finish(writer, &err);
    printf("%.2f %.2f\n", (double)(dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / (double)serial,
           (double)lseek(fd, 0, SEEK_END) / (double)serial);
    dfp_writer_close(writer);
    dfp_profile_deinit(&tables);
    return rc < 0;
}
