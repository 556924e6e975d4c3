/* Markers around a function that has none, which has markers inside it. */
#include <dfprof.h>

__attribute__((noipa)) void lookup(void)
{
    DF_PHASE("inner");
}

static volatile int sink;

static inline void partly(void)
{
    sink++;
}

void (*volatile by_pointer)(void) = partly;

int main(void)
{
    for (int i = 0; i < 7; i++) {
        DF_OPERATION("request");
        lookup();
        partly();
        by_pointer();
    }
    return 0;
}
