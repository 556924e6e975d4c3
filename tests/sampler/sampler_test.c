#include "base/clock.h"
#include "collector/samples/counters.h"
#include "sampler/budget.h"
#include "sampler/locked_memory.h"
#include "sampler/perf.h"
#include "sampler/proc.h"
#include "sampler/ticks.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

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

static void compute_on(int cpu)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (uint64_t until = dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) + 30 * DFP_MS;
         dfp_clock_ns(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

/* The capture has only the last CPU that we may use, as if the first came online later. */
static void time_on_a_cpu_without_events_is_measured(void **state)
{
    int samples = 0;
    struct dfp_cpu only = {0};
    struct dfp_perf_plan plan = {.pid = getpid(),
                                 .period_ns = DFP_MS,
                                 .stack_bytes = 1024,
                                 .sink = {count_sample, &samples},
                                 .epoll = -1,
                                 .cpus = &(dfp_cpu_array){&only, 1, 1}};
    struct dfp_order order = {0};
    struct dfp_perf *perf;
    struct dfp_error err;
    dfp_cpu_array cpus = {0};

    (void)state;
    dfp_cpus_for(&(dfp_u32_array){0}, &cpus);
    if (cpus.len < 2)
        skip();
    if (getenv("DFPROF_TEST_PERF_REFUSED"))
        skip();
    assert_true(dfp_perf_probe(&plan.access, &err) >= 0);
    only.number = dfp_last(&cpus)->number;
    compute_on(only.number);
    assert_int_equal(dfp_perf_open(&plan, &perf, &err), 0);
    dfp_perf_enable(perf);
    compute_on(only.number);
    assert_true(dfp_perf_totals(perf, DFP_CHANNEL_TASKS).unwatched_ns < DFP_MS);
    compute_on(cpus.items[0].number);
    assert_in_range(dfp_perf_totals(perf, DFP_CHANNEL_TASKS).unwatched_ns, 25 * DFP_MS, 300 * DFP_MS);
    dfp_array_free(&cpus);
    uint64_t horizon_ns = dfp_now_ns();
    dfp_perf_gather(perf, &order);
    dfp_order_run(&order, horizon_ns);
    assert_in_range(samples, 15, 90);
    dfp_perf_close(perf);
    dfp_array_free(&order.heap);
}

enum { KB = 1024, MB = 1024 * KB };

static struct dfp_ring_demand usual_demand(uint32_t expected_cpus, uint32_t spare_cpus)
{
    return (struct dfp_ring_demand){
        .cpus = {expected_cpus, spare_cpus},
        .stack_bytes = 32 * KB,
        .channels = {[DFP_CHANNEL_TASKS] = {256 * KB}, [DFP_CHANNEL_SAMPLES] = {2 * MB, true}}};
}

/* With the usual limits: 8 MB for a process, and 516 KB a CPU for a user. */
static struct dfp_ring_layout usual_layout(uint32_t expected_cpus, uint32_t cpus, uint32_t ranks,
                                           bool has_io_uring)
{
    struct dfp_ring_demand demand = usual_demand(expected_cpus, cpus - expected_cpus);
    struct dfp_lock_limits limits = {8 * MB, 8 * MB, (size_t)516 * KB * cpus / ranks};
    struct dfp_ring_layout layout;

    assert_true(dfp_rings_fit(&demand, dfp_lock_budget(&limits, dfp_rings_ample_bytes(&demand), has_io_uring),
                              &layout));
    return layout;
}

static size_t depth_of(struct dfp_ring_layout layout)
{
    return layout.ring_bytes[DFP_CPU_EXPECTED][DFP_CHANNEL_SAMPLES] / layout.stack_bytes[DFP_CPU_EXPECTED];
}

static void many_cpus_keep_their_depth(void **state)
{
    (void)state;
    for (uint32_t cpus = 1; cpus <= 256; cpus++) {
        struct dfp_ring_layout layout = usual_layout(cpus, cpus, 1, false);
        assert_true(depth_of(layout) >= DFP_RING_DEPTH);
        assert_true(layout.stack_bytes[DFP_CPU_EXPECTED] >= (cpus <= 64 ? 32 * KB : 15 * KB));
    }
}

static void every_rank_gets_rings_from_its_own_limit(void **state)
{
    struct dfp_ring_layout bound = usual_layout(2, 128, 64, false),
                           unbound = usual_layout(128, 128, 64, false);

    (void)state;
    assert_int_equal(bound.stack_bytes[DFP_CPU_EXPECTED], 32 * KB);
    assert_true(bound.locked_bytes <= 8 * MB);
    assert_true(depth_of(unbound) >= DFP_RING_DEPTH && unbound.locked_bytes <= 8 * MB + 2 * 516 * KB);
}

static void a_host_with_io_uring_keeps_its_account(void **state)
{
    (void)state;
    for (uint32_t cpus = 1; cpus <= 128; cpus++)
        assert_true(usual_layout(cpus, cpus, 1, true).locked_bytes <= 8 * MB);
}

/* A machine whose counter makes three ticks a nanosecond. */
static struct dfp_tick_reading machine;

static struct dfp_tick_reading read_machine(void)
{
    return machine;
}

static struct dfp_tick_reading after(uint64_t ms)
{
    return machine = (struct dfp_tick_reading){machine.ticks + 3 * ms * DFP_MS, machine.ns + ms * DFP_MS};
}

static void assert_placed(const struct dfp_ticks *ticks, struct dfp_tick_reading marker)
{
    assert_in_range(dfp_ticks_ns(ticks, marker.ticks), marker.ns - DFP_US, marker.ns + DFP_US);
}

static void a_break_in_the_counter_changes_no_duration(void **state)
{
    /* It runs on through suspends of a second and of an hour, or is reset. */
    static const int64_t jumps_ns[] = {DFP_SECOND, 3600 * DFP_SECOND, -1000 * (int64_t)DFP_SECOND};

    (void)state;
    for (size_t i = 0; i < DFP_COUNT(jumps_ns); i++) {
        machine = (struct dfp_tick_reading){3000 * DFP_SECOND, 1000 * DFP_SECOND};
        struct dfp_ticks ticks = {true, read_machine, machine, machine, machine, .ns_per_tick = 1};
        for (int round = 0; round < 3; round++) {
            after(100);
            dfp_ticks_read(&ticks);
        }
        struct dfp_tick_reading begin = after(20);
        machine.ticks += (uint64_t)(3 * jumps_ns[i]);
        struct dfp_tick_reading end = after(30);
        assert_int_equal(dfp_ticks_ns(&ticks, end.ticks), ticks.now.ns + 1); /* it waits for the next round */
        after(50);
        dfp_ticks_read(&ticks);
        assert_int_equal(ticks.breaks, 1);
        assert_placed(&ticks, begin);
        assert_placed(&ticks, end);
        struct dfp_tick_reading later = after(40);
        after(60);
        dfp_ticks_read(&ticks);
        assert_placed(&ticks, later);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_counter_that_took_turns_is_scaled),
                                       cmocka_unit_test(time_on_a_cpu_without_events_is_measured),
                                       cmocka_unit_test(many_cpus_keep_their_depth),
                                       cmocka_unit_test(every_rank_gets_rings_from_its_own_limit),
                                       cmocka_unit_test(a_host_with_io_uring_keeps_its_account),
                                       cmocka_unit_test(a_break_in_the_counter_changes_no_duration)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
