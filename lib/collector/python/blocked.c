#include "collector/python/blocked.h"

#include <sys/uio.h>

enum { PAGE_BYTES = 4096, PAGES = 32, FRAMES_BYTES = 64 * 1024 };

/* Other threads change the lists while they are read, so a list may seem to have no end. */
enum { THREAD_LIMIT = 20000 };

struct dfp_remote_python {
    struct dfp_python_memory memory;
    pid_t tid;
    uint64_t numbers[PAGES]; /* of the pages that this look has copied, plus one */
    uint8_t pages[PAGES][PAGE_BYTES];
    uint8_t frames[FRAMES_BYTES];
};

struct dfp_remote_python *dfp_remote_python_open(void)
{
    return dfp_alloc(1, sizeof(struct dfp_remote_python));
}

void dfp_remote_python_close(struct dfp_remote_python *remote)
{
    free(remote);
}

static const uint8_t *copy_of_page(struct dfp_remote_python *r, uint64_t number)
{
    size_t slot = number % PAGES;
    struct iovec here = {r->pages[slot], PAGE_BYTES}, there = {(void *)(number * PAGE_BYTES), PAGE_BYTES};

    if (r->numbers[slot] != number + 1)
        r->numbers[slot] = process_vm_readv(r->tid, &here, 1, &there, 1, 0) == PAGE_BYTES ? number + 1 : 0;
    return r->numbers[slot] ? r->pages[slot] : NULL;
}

static bool read_remote(struct dfp_python_memory *memory, void *to, uint64_t address, size_t len)
{
    for (size_t done = 0, part; done < len; done += part) {
        const uint8_t *page = copy_of_page((struct dfp_remote_python *)memory, (address + done) / PAGE_BYTES);
        size_t offset = (address + done) % PAGE_BYTES;
        if (!page)
            return false;
        part = DFP_MIN(len - done, PAGE_BYTES - offset);
        memcpy((uint8_t *)to + done, page + offset, part);
    }
    return true;
}

/* 0 when it cannot be read. */
static uint64_t word_at(struct dfp_remote_python *r, uint64_t address)
{
    uint64_t word;

    return read_remote(&r->memory, &word, address, sizeof word) ? word : 0;
}

/* This only picks one out. The proof is that its frames' runs end on this thread's stack. */
static bool is_threads(struct dfp_remote_python *r, uint64_t state, const struct dfp_snapshot *snapshot)
{
    const struct dfp_python_layout *layout = r->memory.layout;

    if (layout->thread.c_frame)
        return word_at(r, state + layout->thread.c_frame) - snapshot->registers[DFP_SP] <
               snapshot->stack_bytes;
    return word_at(r, state + layout->thread.native_id) == (uint64_t)r->tid &&
           word_at(r, state + layout->thread.frame);
}

static uint64_t offset_of(struct dfp_remote_python *r, uint64_t runtime, uint16_t in_layout)
{
    return r->memory.layout->minor >= 13 ? word_at(r, runtime + in_layout) : in_layout;
}

static uint64_t find_thread_state(struct dfp_remote_python *r, uint64_t runtime,
                                  const struct dfp_snapshot *snapshot)
{
    const struct dfp_python_layout *layout = r->memory.layout;
    uint64_t interpreter = word_at(r, runtime + offset_of(r, runtime, layout->first_interpreter));

    for (int steps = 0; interpreter && steps++ < THREAD_LIMIT;) {
        uint64_t state = word_at(r, interpreter + offset_of(r, runtime, layout->first_thread));
        for (; state && steps++ < THREAD_LIMIT; state = word_at(r, state + layout->thread.next))
            if (is_threads(r, state, snapshot))
                return state;
        interpreter = word_at(r, interpreter + offset_of(r, runtime, layout->next_interpreter));
    }
    return 0;
}

size_t dfp_read_blocked_frames(struct dfp_remote_python *r, const struct dfp_interpreter *interpreter,
                               pid_t tid, const struct dfp_snapshot *snapshot, uint64_t *thread_state,
                               const uint8_t **frames)
{
    r->memory = (struct dfp_python_memory){interpreter->layout, interpreter->code_type, read_remote};
    r->tid = tid;
    memset(r->numbers, 0, sizeof r->numbers);
    if (!*thread_state || !is_threads(r, *thread_state, snapshot))
        *thread_state = find_thread_state(r, interpreter->runtime, snapshot);
    *frames = r->frames;
    return *thread_state ? dfp_python_read_frames(&r->memory, *thread_state, r->frames, sizeof r->frames) : 0;
}
