/* Three threads play the kernel, the relay and the main thread, on a ring so small that they always meet. */
#include "sampler/spill.h"
#include "sampler/x86_64.h"

#include <pthread.h>

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

enum { RING_WORDS = 8192, STACK_WORDS = 512, REGISTERS = 17, RECORDS = 4000 };

static struct {
    union {
        struct perf_event_mmap_page page;
        uint8_t bytes[DFP_PAGE_BYTES];
    };
    uint64_t words[RING_WORDS];
} ring;

static _Atomic bool finished;

static size_t filled_words(uint64_t number)
{
    return 1 + number * 37 % STACK_WORDS;
}

/* Every word that is no length holds the record's number. Gives the count of words. */
static size_t make_sample(uint64_t number, size_t stack_words, uint64_t *words)
{
    size_t chain = number % 5, stack_at = 5 + chain + 1 + REGISTERS + 1, count = stack_at + stack_words + 1;

    for (size_t i = 0; i < count; i++)
        words[i] = number;
    memcpy(words, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, (uint16_t)(8 * count)}, 8);
    words[4] = chain;
    words[stack_at - 1] = 8 * stack_words;
    words[count - 1] = 8 * filled_words(number);
    return count;
}

static void *play_kernel(void *unused)
{
    uint64_t words[2 * STACK_WORDS], head = 0;

    for (uint64_t number = 0; number < RECORDS; number++) {
        size_t count = make_sample(number, STACK_WORDS, words);
        while (head + 8 * count - __atomic_load_n(&ring.page.data_tail, __ATOMIC_ACQUIRE) > sizeof ring.words)
            usleep(1);
        for (size_t i = 0; i < count; i++, head += 8)
            ring.words[head / 8 % RING_WORDS] = words[i];
        __atomic_store_n(&ring.page.data_head, head, __ATOMIC_RELEASE);
    }
    return unused;
}

static void *play_relay(void *spill)
{
    while (!finished)
        dfp_spill_fill(spill, 0);
    return NULL;
}

static void each_record_arrives_once_whole_and_in_order(void **state)
{
    static uint64_t room[DFP_LARGEST_RECORD_BYTES / 8], expected[2 * STACK_WORDS];
    struct dfp_spill *spill = dfp_spill_open(&ring.page, sizeof ring.words, 1 << 18);
    pthread_t kernel, relay;
    uint64_t position = 0;
    unsigned rescued = 0;
    size_t bytes;

    (void)state;
    pthread_create(&kernel, NULL, play_kernel, NULL);
    pthread_create(&relay, NULL, play_relay, spill);
    for (uint64_t number = 0; number < RECORDS; number++, position += bytes) {
        while (__atomic_load_n(&ring.page.data_head, __ATOMIC_ACQUIRE) == position ||
               (number % 500 == 0 && __atomic_load_n(&ring.page.data_tail, __ATOMIC_ACQUIRE) == position))
            usleep(1);
        const void *record = dfp_spill_record(spill, position, room, &bytes);
        rescued += record != room;
        assert_memory_equal(record, expected, 8 * make_sample(number, filled_words(number), expected));
        dfp_spill_release(spill, position, bytes);
    }
    finished = true;
    pthread_join(kernel, NULL);
    pthread_join(relay, NULL);
    assert_true(rescued >= RECORDS / 500);
    assert_int_equal(ring.page.data_tail, ring.page.data_head);
    dfp_spill_close(spill);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_record_arrives_once_whole_and_in_order)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
