#include "base/clock.h"
#include "collector/samples/counters.h"
#include "sampler/perf.h"
#include "sampler/proc.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

static void lists_of_cpus_may_have_gaps(void **state)
{
    static const char *const wrong[] = {"", "0,", "3-1", "1-", "a", "0-99999999"};
    dfp_u32_array cpus = {0};

    (void)state;
    assert_true(dfp_parse_cpus("0,2-3,7\n", &cpus));
    assert_int_equal(cpus.len, 4);
    assert_memory_equal(cpus.items, ((uint32_t[]){0, 2, 3, 7}), 4 * sizeof *cpus.items);
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_false(dfp_parse_cpus(wrong[i], &cpus));
    dfp_array_free(&cpus);
}

static void a_counter_that_took_turns_is_scaled(void **state)
{
    (void)state;
    assert_true(dfp_counter_scale(1000 * DFP_MS, 250 * DFP_MS) == 4);
    assert_true(dfp_counter_scale(1000 * DFP_MS, 999 * DFP_MS) == 1);
    assert_true(dfp_counter_scale(1000 * DFP_MS, 0) == 1);
}

static void count_sample(void *count, const struct dfp_event *event)
{
    *(int *)count += event->type == DFP_EVENT_SAMPLE;
}

/* The list holds only the last CPU that we may use, so it starts with a gap. */
static void a_cpu_after_a_gap_is_sampled(void **state)
{
    int samples = 0, cpu = CPU_SETSIZE - 1;
    char list[16];
    struct dfp_perf_plan plan = {.pid = getpid(),
                                 .period_ns = DFP_MS,
                                 .stack_bytes = 1024,
                                 .sink = {count_sample, &samples},
                                 .epoll = -1,
                                 .cpus = list};
    struct dfp_order order = {0};
    struct dfp_perf *perf;
    struct dfp_error err;
    cpu_set_t cpus;

    (void)state;
    if (getenv("DFPROF_TEST_PERF_REFUSED"))
        skip();
    assert_true(dfp_perf_probe(&plan.access, &err) >= 0);
    for (sched_getaffinity(0, sizeof cpus, &cpus); !CPU_ISSET(cpu, &cpus);)
        cpu--;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    snprintf(list, sizeof list, "%d", cpu);

    assert_int_equal(dfp_perf_open(&plan, &perf, &err), 0);
    dfp_perf_enable(perf);
    for (uint64_t until = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) + 30 * DFP_MS;
         dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
    uint64_t horizon_ns = dfp_now_ns();
    dfp_perf_gather(perf, &order);
    dfp_order_run(&order, horizon_ns);
    assert_in_range(samples, 15, 90);
    dfp_perf_close(perf);
    dfp_array_free(&order.heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_of_cpus_may_have_gaps),
                                       cmocka_unit_test(a_counter_that_took_turns_is_scaled),
                                       cmocka_unit_test(a_cpu_after_a_gap_is_sampled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
