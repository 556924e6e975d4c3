/* Ranks, and the threads of a parallel runtime, spin while they wait. That looks like work unless it is known
 * by name. */
#include "analysis/ranks/spreads.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/names.h"
#include "base/memory.h"
#include "base/text.h"

#include <fnmatch.h>

/* Open MPI's and MPICH's libraries, and their transports. The names serve static builds and imports. */
static const char *const mpi_files[] = {"libmpi.*",      "libmpi_*",      "libmpich*", "libmpifort*",
                                        "libopen-pal.*", "libopen-rte.*", "mca_*.so",  "libpmix.*",
                                        "libuc[pts].*",  "libfabric.*",   NULL};
static const char *const mpi_names[] = {"MPI_*",         "PMPI_*", "pmpi_*",  "ompi_*",
                                        "opal_progress", "MPIR_*", "MPID*_*", NULL};
static const char *const runtime_files[] = {"libgomp*", "libomp.*", "libiomp5.*", NULL};
static const char *const runtime_names[] = {
    "gomp_*", "__kmp_*", "*pthread_spin_lock*", "*pthread_barrier_wait*", "*sched_yield", NULL};

enum kind { WORKS, WAITS, AS_ITS_CALLER };

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (!fnmatch(*patterns, text, 0))
            return true;
    return false;
}

/* All that MPI calls is MPI, whereas a thread runtime also calls the program's own parallel regions. */
static enum kind classify(const struct dfp_profile *p, uint32_t function, bool of_ranks)
{
    const struct dfp_function *row = &p->functions.items[function];
    const char *file = dfp_basename(dfp_text(p, p->modules.items[row->module].path));

    if (matches_any(file, of_ranks ? mpi_files : runtime_files) ||
        matches_any(dfp_text(p, row->name), of_ranks ? mpi_names : runtime_names))
        return WAITS;
    return of_ranks || !dfp_is_own_code(p, function) ? AS_ITS_CALLER : WORKS;
}

bool *dfp_waiting_stacks(const struct dfp_profile *profile, bool of_ranks)
{
    bool *waits = dfp_alloc(profile->stacks.len, sizeof *waits);
    enum kind *kinds = dfp_alloc(profile->functions.len, sizeof *kinds);

    for (uint32_t i = 1; i < profile->functions.len; i++)
        kinds[i] = classify(profile, i, of_ranks);
    for (uint32_t i = 1; i < profile->stacks.len; i++) {
        enum kind kind = kinds[dfp_leaf_function(profile, i)];
        waits[i] = kind == AS_ITS_CALLER ? waits[profile->stacks.items[i].parent] : kind == WAITS;
    }
    free(kinds);
    return waits;
}
