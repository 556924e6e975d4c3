#include <cstdio>
#include <ctime>
#include <dfprof.h>
#include <stdexcept>

namespace store
{
template <typename T> __attribute__((noinline)) T fetch(T key)
{
    DF_PHASE("fetch");
    if (key % 2)
        throw std::runtime_error("odd");
    return key;
}
} // namespace store

int main()
{
    long caught = 0, calls = 0;

    for (; calls < 1000 || calls % 2 || std::clock() < CLOCKS_PER_SEC / 5; calls++) {
        DF_OPERATION("call");
        try {
            store::fetch(calls);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    std::printf("%ld %ld\n", calls, caught);
}
