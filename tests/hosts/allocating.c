/* Something for a heap profiler: it keeps 10 MB, and allocates and frees 20 MB more. */
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) static void keep(void)
{
    block = malloc(1 << 20);
}

__attribute__((noinline)) static void churn(void)
{
    block = malloc(2 << 20);
    free(block);
    block = NULL;
}

int main(void)
{
    for (int i = 0; i < 10; i++) {
        keep();
        churn();
    }
    return 0;
}
