#include "base/arena.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

/* Under AddressSanitizer each allocation is a block of its own, so that an overrun is caught. */
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 64 << 10 };
#endif

enum { ALIGNMENT = _Alignof(max_align_t), FIRST_CAPACITY = 4 };

void *dfp_arena_adopt(struct dfp_arena *arena, void *memory)
{
    dfp_push(&arena->blocks, memory);
    return memory;
}

void *dfp_arena_alloc(struct dfp_arena *arena, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes + 1 > BLOCK_BYTES / 4)
        return dfp_arena_adopt(arena, dfp_alloc(count, size));
    bytes = (DFP_MAX(bytes, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > arena->room) {
        arena->next = dfp_arena_adopt(arena, dfp_alloc(1, BLOCK_BYTES));
        arena->room = BLOCK_BYTES;
    }
    arena->next += bytes;
    arena->room -= bytes;
    return arena->next - bytes;
}

void *dfp_arena_grow(struct dfp_arena *arena, const void *items, uint32_t *cap, size_t item_size)
{
    uint32_t before = *cap;

    if (before > UINT32_MAX / 2)
        dfp_out_of_memory();
    *cap = DFP_MAX(before * 2, FIRST_CAPACITY);
    void *larger = dfp_arena_alloc(arena, *cap, item_size);
    return items ? memcpy(larger, items, before * item_size) : larger;
}

const char *dfp_arena_vformat(struct dfp_arena *arena, const char *format, va_list args)
{
    char *text;

    if (vasprintf(&text, format, args) < 0)
        dfp_out_of_memory();
    return dfp_arena_adopt(arena, text);
}

const char *dfp_arena_format(struct dfp_arena *arena, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = dfp_arena_vformat(arena, format, args);
    va_end(args);
    return text;
}

void dfp_arena_free(struct dfp_arena *arena)
{
    dfp_each (block, &arena->blocks)
        free(*block);
    dfp_array_free(&arena->blocks);
    *arena = (struct dfp_arena){0};
}
