/* Rings shrink in steps. Each step halves a ceiling on the rings that hold stacks, and the other rings keep
 * to a fraction of that ceiling. The spare CPUs take all their steps before the expected ones take any that
 * costs them stack. */
#include "sampler/budget.h"

#include "base/memory.h"
#include "sampler/x86_64.h"

enum {
    KB = 1024,
    HIGHEST_CEILING = 8192 * KB,
    LOWEST_CEILING = 32 * KB,
    LEAST_RING_BYTES = 8 * KB,
    PLAIN_RING_DIVISOR = 8,
    SAMPLE_HEAD_BYTES = 512, /* a sample apart from its stack: header, registers and a usual call chain */
    LEAST_STACK_BYTES = 2 * KB,
    LEAST_DEPTH = 4,
};

size_t dfp_ring_size_for(size_t bytes)
{
    return (size_t)1 << (64 - __builtin_clzll(DFP_MAX(bytes, DFP_PAGE_BYTES) - 1));
}

static void lay_out_class(const struct dfp_ring_demand *demand, enum dfp_cpu_class class, size_t ceiling,
                          struct dfp_ring_layout *layout)
{
    bool fixed = demand->stack_is_fixed && class == DFP_CPU_EXPECTED;
    size_t least_for_stacks = fixed ? dfp_ring_size_for(LEAST_DEPTH * (size_t)demand->stack_bytes) : 0;
    size_t share = DFP_MAX(ceiling / DFP_RING_DEPTH - SAMPLE_HEAD_BYTES, LEAST_STACK_BYTES);
    bool keeps_stack = fixed || ceiling >= DFP_RING_DEPTH * (size_t)demand->stack_bytes;

    layout->stack_bytes[class] =
        keeps_stack ? demand->stack_bytes : (uint32_t)DFP_MIN(share, demand->stack_bytes);
    for (int channel = 0; channel < DFP_CHANNEL_COUNT; channel++) {
        size_t most = demand->channels[channel].copies_stacks
                          ? DFP_MAX(ceiling, least_for_stacks)
                          : DFP_MAX(ceiling / PLAIN_RING_DIVISOR, LEAST_RING_BYTES);
        size_t bytes = layout->ring_bytes[class][channel] = DFP_MIN(demand->channels[channel].bytes, most);
        layout->locked_bytes += bytes ? (bytes + DFP_PAGE_BYTES) * demand->cpus[class] : 0;
    }
}

static struct dfp_ring_layout lay_out(const struct dfp_ring_demand *demand, size_t expected_ceiling,
                                      size_t spare_ceiling)
{
    struct dfp_ring_layout layout = {0};

    lay_out_class(demand, DFP_CPU_EXPECTED, expected_ceiling, &layout);
    lay_out_class(demand, DFP_CPU_SPARE, spare_ceiling, &layout);
    return layout;
}

static size_t ample_ceiling(const struct dfp_ring_demand *demand)
{
    return DFP_MAX(dfp_ring_size_for(DFP_RING_DEPTH * (size_t)demand->stack_bytes), LOWEST_CEILING);
}

bool dfp_rings_fit(const struct dfp_ring_demand *demand, size_t budget_bytes, struct dfp_ring_layout *layout)
{
    for (size_t expected = HIGHEST_CEILING; expected >= LOWEST_CEILING; expected /= 2) {
        /* Room beyond the ample is not worth the spare CPUs' stacks. */
        size_t lowest_spare = expected > ample_ceiling(demand) ? ample_ceiling(demand) : LOWEST_CEILING;
        for (size_t spare = expected; spare >= lowest_spare; spare /= 2) {
            *layout = lay_out(demand, expected, spare);
            if (layout->locked_bytes <= budget_bytes)
                return true;
        }
    }
    return false;
}

size_t dfp_rings_ample_bytes(const struct dfp_ring_demand *demand)
{
    return lay_out(demand, ample_ceiling(demand), LOWEST_CEILING).locked_bytes;
}
