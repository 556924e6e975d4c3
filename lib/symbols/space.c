#include "symbols/space.h"

#include "base/memory.h"
#include "symbols/sorted.h"

#include <stdatomic.h>

struct range {
    uint64_t start, end;
    uint64_t bias; /* a run-time address less the binary's own */
    struct dfp_binary *binary;
};

struct dfp_space {
    struct dfp_binaries *binaries;
    DFP_ARRAY(struct range) ranges; /* sorted and disjoint */
    uint64_t layout;
};

static uint64_t new_layout(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

struct dfp_space *dfp_space_open(struct dfp_binaries *binaries)
{
    struct dfp_space *space = dfp_alloc(1, sizeof *space);

    *space = (struct dfp_space){.binaries = binaries, .layout = new_layout()};
    return space;
}

struct dfp_space *dfp_space_fork(const struct dfp_space *parent)
{
    struct dfp_space *space = dfp_space_open(parent->binaries);

    dfp_each (range, &parent->ranges)
        dfp_push(&space->ranges, *range);
    space->layout = parent->layout;
    return space;
}

void dfp_space_close(struct dfp_space *space)
{
    if (space)
        dfp_array_free(&space->ranges);
    free(space);
}

uint64_t dfp_space_layout(const struct dfp_space *space)
{
    return space->layout;
}

static uint32_t first_ending_after(const struct dfp_space *space, uint64_t runtime_addr)
{
    return dfp_count_up_to(&space->ranges, end, runtime_addr);
}

static uint64_t bias_of(const struct dfp_binary *binary, uint64_t start, uint64_t len, uint64_t file_offset)
{
    uint64_t shift = 0;

    if (binary->kind == DFP_BINARY_JIT || binary->kind == DFP_BINARY_KERNEL)
        return 0;
    if (binary->kind == DFP_BINARY_VDSO)
        file_offset = 0;
    dfp_image_code_shift(&binary->for_unwinding, file_offset, len, &shift);
    return start - file_offset - shift;
}

void dfp_space_map(struct dfp_space *space, uint64_t start, uint64_t len, uint64_t file_offset,
                   struct dfp_binary *binary)
{
    struct range added = {start, start + len, bias_of(binary, start, len, file_offset), binary}, pieces[3];
    uint32_t first = first_ending_after(space, start), past = first, count = 0, old_len = space->ranges.len;
    const struct range *old = space->ranges.items;

    if (added.end <= start)
        return;
    while (past < old_len && old[past].start < added.end)
        past++;
    if (past > first && old[first].binary == binary && old[first].bias == added.bias &&
        old[first].start <= start && old[first].end >= added.end)
        return; /* a JIT that flips the protection of its pages reports them again and again */

    if (past > first && old[first].start < start)
        pieces[count++] = (struct range){old[first].start, start, old[first].bias, old[first].binary};
    pieces[count++] = added;
    if (past > first && old[past - 1].end > added.end) {
        pieces[count] = old[past - 1];
        pieces[count++].start = added.end;
    }
    dfp_reserve(&space->ranges, old_len + count);
    memmove(space->ranges.items + first + count, space->ranges.items + past, (old_len - past) * sizeof added);
    memcpy(space->ranges.items + first, pieces, count * sizeof added);
    space->ranges.len = old_len - (past - first) + count;
    space->layout = new_layout();
}

static void map_if_code(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct dfp_space *space = context;

    if (executable)
        dfp_space_map(space, mapping->start, mapping->len, mapping->file_offset,
                      dfp_binaries_find(space->binaries, mapping));
}

int dfp_space_load(struct dfp_space *space, pid_t pid)
{
    return dfp_maps_visit(pid, map_if_code, space);
}

struct dfp_location dfp_space_locate(const struct dfp_space *space, uint64_t runtime_addr)
{
    uint32_t index = first_ending_after(space, runtime_addr);

    if (index == space->ranges.len || space->ranges.items[index].start > runtime_addr)
        return (struct dfp_location){.address = runtime_addr};
    const struct range *range = &space->ranges.items[index];
    return (struct dfp_location){range->binary, runtime_addr - range->bias,
                                 range->binary->kind == DFP_BINARY_JIT ? DFP_KIND_JIT : DFP_KIND_NATIVE};
}
