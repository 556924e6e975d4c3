/* solver RANK: an MPI job in which that rank has double the work. Work is counted in CPU time, so that a busy
 * machine does not change the number of samples. */
#include <dfprof.h>
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 4, CELLS = 25, CELL_NS = 1000000 };

static volatile double field = 1;

static long cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void relax(long cells)
{
    for (long end_ns = cpu_ns() + cells * CELL_NS; cpu_ns() < end_ns;)
        for (int i = 0; i < 20000; i++)
            field = field * 0.5 + 1;
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long cells = argc > 1 && rank == atoi(argv[1]) ? 2 * CELLS : CELLS;
    for (int round = 0; round < ROUNDS; round++) {
        DF_OPERATION("step");
        df_scope compute = df_phase_begin("compute");
        relax(cells);
        df_scope_add(compute, "cells", cells);
        df_phase_end(compute);

        DF_PHASE("exchange");
        double residual = field;
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
