/* Memory that is freed all at once. A result of lib/analysis lives in the arena that its caller gave, and may
 * point into the profile, so it needs no cleanup of its own and lasts as long as both. */
#pragma once

#include "base/array.h"

#include <stdarg.h>

/* A zeroed arena is empty. */
struct dfp_arena {
    DFP_ARRAY(void *) blocks; /* each from malloc */
    char *next;               /* the unused end of the block being filled */
    size_t room;
};

/* Zeroed. */
void *dfp_arena_alloc(struct dfp_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes the arena the owner of memory from malloc, which may be NULL, and gives it back. */
void *dfp_arena_adopt(struct dfp_arena *arena, void *memory);
const char *dfp_arena_format(struct dfp_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
const char *dfp_arena_vformat(struct dfp_arena *arena, const char *format, va_list args)
    __attribute__((format(printf, 2, 0), returns_nonnull));
/* The arena is empty afterwards, and can be used again. */
void dfp_arena_free(struct dfp_arena *arena);

void *dfp_arena_grow(struct dfp_arena *arena, const void *items, uint32_t *cap, size_t item_size)
    __attribute__((returns_nonnull));

/* Copies a value into the arena, and gives its address. */
#define dfp_keep(arena, ...)                                                                                 \
    __extension__({                                                                                          \
        __typeof__((void)0, __VA_ARGS__) *kept_ = dfp_arena_alloc(arena, 1, sizeof *kept_);                  \
        *kept_ = (__VA_ARGS__);                                                                              \
        kept_;                                                                                               \
    })

/* Appends to a DFP_ARRAY that lives in the arena, and gives the item's address, which lasts until the next
 * append. Such an array is never passed to dfp_push, dfp_resize or dfp_array_free. */
#define dfp_add(arena, a, ...)                                                                               \
    __extension__({                                                                                          \
        __typeof__(*(a)->items) added_ = (__VA_ARGS__);                                                      \
        if ((a)->len == (a)->cap || !(a)->items)                                                             \
            (a)->items = dfp_arena_grow(arena, (a)->items, &(a)->cap, sizeof added_);                        \
        (a)->items[(a)->len] = added_;                                                                       \
        &(a)->items[(a)->len++];                                                                             \
    })
