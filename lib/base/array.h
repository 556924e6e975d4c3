/* Growable arrays. A zeroed array is empty. The macros take a pointer and evaluate it more than once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define DFP_ARRAY(type)                                                                                      \
    struct {                                                                                                 \
        type *items;                                                                                         \
        uint32_t len, cap;                                                                                   \
    }

void *dfp_array_grow(void *items, uint32_t *cap, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
void *dfp_array_resize(void *items, uint32_t *len, uint32_t *cap, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

#define dfp_reserve(a, wanted)                                                                               \
    ((size_t)(wanted) > (a)->cap || !(a)->items                                                              \
         ? (void)((a)->items = dfp_array_grow((a)->items, &(a)->cap, (wanted), sizeof *(a)->items))          \
         : (void)0)

/* Appends a value and gives its index. */
#define dfp_push(a, ...)                                                                                     \
    __extension__({                                                                                          \
        __typeof__(*(a)->items) pushed_ = (__VA_ARGS__);                                                     \
        dfp_reserve(a, (size_t)(a)->len + 1);                                                                \
        (a)->items[(a)->len] = pushed_;                                                                      \
        (a)->len++;                                                                                          \
    })

/* Sets the length; new items are zero. */
#define dfp_resize(a, wanted)                                                                                \
    ((void)((a)->items = dfp_array_resize((a)->items, &(a)->len, &(a)->cap, (wanted), sizeof *(a)->items)))

#define dfp_last(a) (&(a)->items[(a)->len - 1])
#define dfp_each(item, a)                                                                                    \
    for (__typeof__((a)->items[0]) *item = (a)->items; item && item < (a)->items + (a)->len; item++)
#define dfp_sort(a, compare)                                                                                 \
    ((a)->len > 1 ? qsort((a)->items, (a)->len, sizeof *(a)->items, (compare)) : (void)0)
#define dfp_array_free(a) (free((a)->items), (a)->items = NULL, (void)((a)->len = (a)->cap = 0))

/* -1, 0 or 1, for comparison functions. */
#define DFP_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef DFP_ARRAY(uint32_t) dfp_u32_array;
typedef DFP_ARRAY(uint64_t) dfp_u64_array;
typedef DFP_ARRAY(const char *) dfp_text_array;
