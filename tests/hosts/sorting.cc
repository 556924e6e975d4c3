/* Spends its time in the standard library, called from functions of its own. */
#include <algorithm>
#include <vector>

namespace core
{
/* The library calls this back, and the namespace has the name of one of Rust's. */
__attribute__((noinline)) bool before(unsigned a, unsigned b)
{
    return a * 7 < b * 7;
}
} // namespace core

static inline __attribute__((always_inline)) void fill(std::vector<unsigned> &scores, unsigned seed)
{
    for (int i = 0; i < 100000; i++)
        scores.push_back(seed = seed * 1664525 + 1013904223);
}

__attribute__((noinline)) unsigned rank_scores(unsigned seed)
{
    std::vector<unsigned> scores;
    fill(scores, seed);
    std::sort(scores.begin(), scores.end(), core::before);
    return scores[0];
}

int main()
{
    volatile unsigned sink = 0;
    for (unsigned i = 0; i < 12; i++)
        sink = sink + rank_scores(i);
}
