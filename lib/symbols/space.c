#include "symbols/space.h"

#include "base/memory.h"
#include "symbols/from_memory.h"
#include "symbols/guard.h"
#include "symbols/sorted.h"

#include <stdatomic.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct range {
    uint64_t start, end;
    uint64_t bias; /* a run-time address less the binary's own */
    struct dfp_binary *binary;
};

typedef DFP_ARRAY(struct range) range_array; /* sorted and disjoint */

struct dfp_space {
    struct dfp_binaries *binaries;
    range_array ranges;
    range_array files; /* the last file at each address, also where generated code has since replaced it */
    struct dfp_binary *jit; /* NULL until the process has generated code */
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

struct dfp_space *dfp_space_fork(const struct dfp_space *parent, pid_t pid)
{
    struct dfp_space *space = dfp_space_open(parent->binaries);

    if (parent->jit)
        space->jit = dfp_binaries_fork_jit(space->binaries, parent->jit, pid);
    else
        space->layout = parent->layout;
    dfp_each (range, &parent->ranges) {
        dfp_push(&space->ranges, *range);
        if (range->binary == parent->jit)
            dfp_last(&space->ranges)->binary = space->jit;
    }
    dfp_each (range, &parent->files)
        dfp_push(&space->files, *range);
    return space;
}

void dfp_space_close(struct dfp_space *space)
{
    if (!space)
        return;
    if (space->jit)
        dfp_binaries_end_jit(space->binaries, space->jit);
    dfp_array_free(&space->ranges);
    dfp_array_free(&space->files);
    free(space);
}

uint64_t dfp_space_layout(const struct dfp_space *space)
{
    return space->layout;
}

void dfp_space_note_sample(const struct dfp_space *space, uint64_t time_ns)
{
    if (space->jit && space->jit->in_use)
        dfp_jit_files_watch(space->jit->jit_files, time_ns);
}

struct dfp_location dfp_space_locate(const struct dfp_space *space, uint64_t runtime_addr)
{
    uint32_t index = dfp_count_up_to(&space->ranges, end, runtime_addr);

    if (index == space->ranges.len || space->ranges.items[index].start > runtime_addr)
        return (struct dfp_location){.address = runtime_addr};
    const struct range *range = &space->ranges.items[index];
    if (range->binary->kind != DFP_BINARY_JIT)
        return (struct dfp_location){range->binary, runtime_addr - range->bias, DFP_KIND_NATIVE};
    range->binary->in_use = true;
    return (struct dfp_location){range->binary, runtime_addr, DFP_KIND_JIT};
}

/* A file's data follows its code. */
struct dfp_location dfp_space_locate_data(const struct dfp_space *space, uint64_t runtime_addr)
{
    uint32_t below = dfp_count_up_to(&space->files, start, runtime_addr);
    const struct range *file = below ? &space->files.items[below - 1] : NULL;

    if (!file)
        return (struct dfp_location){.address = runtime_addr};
    dfp_each (segment, &file->binary->for_unwinding.segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            runtime_addr - file->bias - segment->p_vaddr < segment->p_memsz)
            return (struct dfp_location){file->binary, runtime_addr - file->bias, DFP_KIND_NATIVE};
    return (struct dfp_location){.address = runtime_addr};
}

/* ---- Mapping ---- */

/* Whether anything changed. A JIT that flips the protection of its pages reports them again and again. */
static bool overwrite(range_array *ranges, struct range added)
{
    uint32_t first = dfp_count_up_to(ranges, end, added.start), past = first, count = 0,
             old_len = ranges->len;
    const struct range *old = ranges->items;
    struct range pieces[3];

    if (added.end <= added.start)
        return false;
    while (past < old_len && old[past].start < added.end)
        past++;
    if (past > first && old[first].binary == added.binary && old[first].bias == added.bias &&
        old[first].start <= added.start && old[first].end >= added.end)
        return false;

    if (past > first && old[first].start < added.start)
        pieces[count++] = (struct range){old[first].start, added.start, old[first].bias, old[first].binary};
    pieces[count++] = added;
    if (past > first && old[past - 1].end > added.end) {
        pieces[count] = old[past - 1];
        pieces[count++].start = added.end;
    }
    dfp_reserve(ranges, old_len + count);
    memmove(ranges->items + first + count, ranges->items + past, (old_len - past) * sizeof added);
    memcpy(ranges->items + first, pieces, count * sizeof added);
    ranges->len = old_len - (past - first) + count;
    return true;
}

static void put(struct dfp_space *space, struct range range)
{
    if (overwrite(&space->ranges, range))
        space->layout = new_layout();
}

/* No event tells of an unmapping, so only the bytes can tell a copy from new code where a library used to be.
 * When the process is already gone they cannot, but a program, unlike a library, is never unloaded. */
static bool is_copy(pid_t pid, struct range file)
{
    const struct dfp_image *image = &file.binary->for_unwinding;

    dfp_guard_begin();
    enum dfp_likeness likeness = dfp_compare_code(pid, file.start, file.end, image, file.bias);
    return dfp_guard_end() && (likeness == DFP_SAME_CODE ||
                               (likeness == DFP_UNREADABLE_CODE &&
                                (image->header.e_type == ET_EXEC || dfp_image_segment(image, PT_INTERP))));
}

static void put_generated(struct dfp_space *space, struct range range)
{
    space->jit = range.binary;
    for (uint32_t i = dfp_count_up_to(&space->files, end, range.start);
         i < space->files.len && space->files.items[i].start < range.end; i++) {
        struct range file = space->files.items[i];
        file.start = DFP_MAX(file.start, range.start);
        file.end = DFP_MIN(file.end, range.end);
        if (is_copy(range.binary->pid, file)) {
            put(space, (struct range){range.start, file.start, 0, range.binary});
            put(space, file);
            range.start = file.end;
        }
    }
    put(space, range);
}

void dfp_space_map(struct dfp_space *space, uint64_t start, uint64_t len, uint64_t file_offset,
                   struct dfp_binary *binary)
{
    struct range range = {start, start + len, 0, binary};
    uint64_t shift = 0;

    if (binary->kind == DFP_BINARY_JIT) {
        put_generated(space, range);
        return;
    }
    if (binary->kind == DFP_BINARY_VDSO)
        file_offset = 0;
    dfp_image_code_shift(&binary->for_unwinding, file_offset, len, &shift);
    range.bias = start - file_offset - shift;
    put(space, range);
    overwrite(&space->files, range);
}

/* ---- /proc/PID/maps ---- */

/* Text that was moved before we came is a hole among the mappings of its file. */
struct loading {
    struct dfp_space *space;
    struct dfp_mapping last; /* the previous mapping, with a path of its own */
    bool last_is_generated;
};

/* Notes where a file's code belongs, given any mapping of the file. */
static void place_file(struct dfp_space *space, const struct dfp_mapping *mapping)
{
    struct dfp_binary *binary = mapping->inode ? dfp_binaries_find_elf(space->binaries, mapping) : NULL;
    const GElf_Phdr *mapped = NULL;

    if (!binary)
        return;
    dfp_each (segment, &binary->for_unwinding.segments)
        if (!mapped && segment->p_type == PT_LOAD &&
            mapping->file_offset < segment->p_offset + segment->p_filesz)
            mapped = segment;
    dfp_each (code, &binary->for_unwinding.segments) {
        if (!mapped || code->p_type != PT_LOAD || !(code->p_flags & PF_X))
            continue;
        uint64_t bias = mapping->start - mapping->file_offset - (mapped->p_vaddr - mapped->p_offset);
        overwrite(&space->files,
                  (struct range){bias + code->p_vaddr, bias + code->p_vaddr + code->p_filesz, bias, binary});
    }
}

static void load_mapping(const struct dfp_mapping *mapping, bool executable, void *context)
{
    struct loading *loading = context;
    struct dfp_space *space = loading->space;
    const struct dfp_mapping *last = &loading->last;
    bool is_code = executable && (int64_t)mapping->start >= 0; /* every process has the kernel's [vsyscall] */
    struct dfp_binary *binary = is_code ? dfp_binaries_find(space->binaries, mapping) : NULL;
    bool generated = binary && binary->kind == DFP_BINARY_JIT;

    if (generated != loading->last_is_generated &&
        mapping->start - last->start - last->len <= HUGE_PAGE_BYTES)
        place_file(space, generated ? last : mapping);
    if (loading->last_is_generated) /* only now are both of its neighbours known */
        dfp_space_map(space, last->start, last->len, 0, space->jit);
    if (generated)
        space->jit = binary;
    else if (binary)
        dfp_space_map(space, mapping->start, mapping->len, mapping->file_offset, binary);
    free((char *)last->path);
    *loading = (struct loading){space, *mapping, generated};
    loading->last.path = dfp_format("%s", mapping->path);
}

int dfp_space_load(struct dfp_space *space, pid_t pid)
{
    struct loading loading = {.space = space};
    int rc = dfp_maps_visit(pid, load_mapping, &loading);

    if (loading.last_is_generated)
        dfp_space_map(space, loading.last.start, loading.last.len, 0, space->jit);
    free((char *)loading.last.path);
    return rc;
}

bool dfp_space_bias(const struct dfp_space *space, const struct dfp_binary *binary, uint64_t *bias)
{
    dfp_each (range, &space->ranges) {
        if (range->binary == binary) {
            *bias = range->bias;
            return true;
        }
    }
    return false;
}
