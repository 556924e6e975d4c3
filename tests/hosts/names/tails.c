/* Reaches functions through tail calls, some of which the binary proves and some of which it cannot. */
#include "spin.h"

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

#define WORKER(name)                                                                                         \
    SEPARATE void name(void)                                                                                 \
    {                                                                                                        \
        SPIN_FOR(SPIN_TURNS / 2 + __LINE__);                                                                 \
    }

void library_entry(void);

volatile int choice, count;

WORKER(chained)
WORKER(forked)
WORKER(pointed_at)
WORKER(chosen)
WORKER(not_chosen)

void (*volatile pointer)(void) = pointed_at;

/* clang-format off */
SEPARATE void second(void) { count += 2; chained(); } /* the second jump */
SEPARATE void first(void) { count += 1; second(); }

SEPARATE void left(void) { count += 3; forked(); }
SEPARATE void right(void) { count += 4; forked(); }
SEPARATE void two_ways(void) { if (choice) left(); else right(); }

SEPARATE void decoy(void) { count += 5; pointed_at(); }
SEPARATE void by_pointer(void) { if (choice) decoy(); else pointer(); }

SEPARATE void one_of_two(void) { if (choice) not_chosen(); else chosen(); }

SEPARATE void into_library(void) { count += 6; library_entry(); }
/* clang-format on */

int main(void)
{
    first();
    two_ways();
    by_pointer();
    one_of_two();
    into_library();
    return count < 0;
}
