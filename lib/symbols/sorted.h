/* Binary search in the arrays of base/array.h. */
#pragma once

#include <stdint.h>

/* In an array sorted by a field, how many items have it at most `value`. */
#define dfp_count_up_to(a, field, value)                                                                     \
    __extension__({                                                                                          \
        uint32_t low_ = 0, high_ = (a)->len;                                                                 \
        while (low_ < high_) {                                                                               \
            uint32_t middle_ = low_ + (high_ - low_) / 2;                                                    \
            if ((a)->items[middle_].field <= (value))                                                        \
                low_ = middle_ + 1;                                                                          \
            else                                                                                             \
                high_ = middle_;                                                                             \
        }                                                                                                    \
        low_;                                                                                                \
    })
