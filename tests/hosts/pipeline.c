/* pipeline PERCENT: rounds of three phases with fixed amounts of work, and PERCENT more of it in "transform".
 */
#include <dfprof.h>
#include <stdlib.h>

enum { ROUNDS = 20, STEPS = 1000000 };

static volatile unsigned long result;

/* A chain of dependent steps, whose speed does not depend on where the code lies. */
#define WORKER(name, seed)                                                                                   \
    __attribute__((noinline)) static void name(long steps)                                                   \
    {                                                                                                        \
        unsigned long state = result;                                                                        \
        while (steps--)                                                                                      \
            state = (state ^ state >> 29) * (seed);                                                          \
        result = state + 1;                                                                                  \
    }

WORKER(decode_rows, 0x9e3779b97f4a7c15u)
WORKER(transform_rows, 0xc2b2ae3d27d4eb4fu)
WORKER(encode_rows, 0xd6e8feb86659fd93u)

static void run_phase(const char *name, void (*work)(long), long steps)
{
    DF_PHASE(name);
    work(steps);
}

int main(int argc, char **argv)
{
    long percent = argc > 1 ? atol(argv[1]) : 0;

    for (int round = 0; round < ROUNDS; round++) {
        DF_OPERATION("batch");
        run_phase("decode", decode_rows, STEPS);
        run_phase("transform", transform_rows, 2L * STEPS * (100 + percent) / 100);
        run_phase("encode", encode_rows, STEPS);
    }
}
