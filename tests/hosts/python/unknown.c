/* Passes for a CPython of a later version. */
#include <time.h>

const unsigned long Py_Version = 0x031400f0;

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void) // NOLINT(bugprone-reserved-identifier)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (int turns = 100000; turns; turns--)
            __asm__ volatile("");
}

int main(void)
{
    _PyEval_EvalFrameDefault();
    return 0;
}
