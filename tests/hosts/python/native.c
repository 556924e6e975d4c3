/* Native functions for Python to call through ctypes. They stay in user mode. */
#include <stdint.h>
#include <time.h>

static inline __attribute__((always_inline)) int64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define SPINNER(name)                                                                                        \
    void name(int us)                                                                                        \
    {                                                                                                        \
        for (int64_t until = now_us() + us; now_us() < until;)                                               \
            for (int turns = 200 + __LINE__; turns; turns--)                                                 \
                __asm__ volatile("");                                                                        \
    }

SPINNER(native_left)
SPINNER(native_right)

void native_calls_back(void (*python)(void))
{
    python();
    __asm__ volatile(""); /* so that it is no tail call */
}
