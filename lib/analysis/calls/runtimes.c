#include "analysis/calls/runtimes.h"

#include "analysis/calls/calls.h"
#include "analysis/figures.h"
#include "base/memory.h"
#include "profile/code.h"

#include <string.h>

#define JVM_FLAGS "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"

/* The first is for any other. */
static const struct dfp_runtime runtimes[] = {
    {"", "Have it write /tmp/perf-PID.map or a jitdump.", "Have it keep frame pointers."},
    {"libjvm",
     "Run java with " JVM_FLAGS
     ". If it outlives the capture, run 'jcmd PID Compiler.perfmap' before the capture ends.",
     "Run java with " JVM_FLAGS "."},
    {"node|nodejs|libnode",
     "Run node with --perf-basic-prof --interpreted-frames-native-stack, or with --perf-prof in place of the "
     "first for lines too.",
     NULL},
    {"libcoreclr", "Run it with DOTNET_PerfMapEnabled=1.", NULL},
    {"beam", "Run erl with +JPperf true.", "Run erl with +JPperf true."},
    {"libjulia*", "Run it with ENABLE_JITPROFILING=1.", NULL},
    {"ruby*|libruby*", "Run ruby 3.3 or later with --yjit-perf.", "Run ruby 3.3 or later with --yjit-perf."},
    {"llvmjit", "Start it with jit_profiling_support=on.", NULL},
};

/* For each module, its runtime's index; 0 for none. */
static uint8_t *runtimes_of_modules(const struct dfp_profile *p)
{
    uint8_t *of_module = dfp_alloc(p->modules.len, sizeof *of_module);

    for (uint32_t module = 1; module < p->modules.len; module++)
        for (size_t i = 1; i < DFP_COUNT(runtimes) && dfp_module_label(p, module); i++)
            if (dfp_name_is_one_of(dfp_module_label(p, module), runtimes[i].binaries))
                of_module[module] = (uint8_t)i;
    return of_module;
}

/* Older profiles lack the flag, and have only this name. */
static bool is_generated(const struct dfp_profile *p, const struct dfp_function *function)
{
    return function->flags & DFP_FUNCTION_JIT || (function->flags & DFP_FUNCTION_UNRESOLVED &&
                                                  !strcmp(dfp_text(p, function->name), "[anonymous code]"));
}

/* What a stack has met on its way from the root. */
struct passed {
    uint8_t runtime;
    bool unnamed, cut;
};

static struct passed pass(const struct dfp_profile *p, uint32_t stack, struct passed so_far, uint8_t runtime)
{
    const struct dfp_function *function = dfp_stack_function(p, stack);
    uint32_t parent = p->stacks.items[stack].parent;
    bool generated = is_generated(p, function);

    so_far.runtime = runtime ? runtime : so_far.runtime;
    so_far.unnamed |= generated && function->flags & DFP_FUNCTION_UNRESOLVED;
    so_far.cut |= generated && parent && !p->stacks.items[parent].parent &&
                  !strcmp(dfp_text(p, dfp_stack_function(p, parent)->name), DFP_TRUNCATED_NAME);
    return so_far;
}

static struct dfp_generated_code weigh(const struct dfp_profile *p)
{
    struct passed *passed = dfp_alloc(p->stacks.len, sizeof *passed);
    int64_t *weights = dfp_stack_weights(p, dfp_weight_series(p)), unnamed = 0, cut = 0;
    int64_t blamed[DFP_COUNT(runtimes)] = {0};
    uint8_t *of_module = runtimes_of_modules(p), present = 0, best = 0;

    for (uint32_t i = 1; i < p->stacks.len; i++) {
        passed[i] =
            pass(p, i, passed[p->stacks.items[i].parent], of_module[dfp_stack_function(p, i)->module]);
        unnamed += passed[i].unnamed ? weights[i] : 0;
        cut += passed[i].cut ? weights[i] : 0;
        blamed[passed[i].runtime] += passed[i].unnamed || passed[i].cut ? weights[i] : 0;
        present = present ? present : passed[i].runtime;
    }
    /* A cut stack may not reach its runtime, which then shows only in other stacks. */
    blamed[0] = 0;
    for (size_t i = 1; i < DFP_COUNT(runtimes); i++)
        best = blamed[i] > blamed[best] ? (uint8_t)i : best;
    free(of_module);
    free(weights);
    free(passed);
    return (struct dfp_generated_code){runtimes[best ? best : present],
                                       dfp_share(unnamed, dfp_whole_weight(p)),
                                       dfp_share(cut, dfp_whole_weight(p))};
}

struct dfp_generated_code dfp_generated_code_of(const struct dfp_profile *p)
{
    for (uint32_t i = 1; p->series.len && i < p->functions.len; i++)
        if (is_generated(p, &p->functions.items[i]))
            return weigh(p);
    return (struct dfp_generated_code){.runtime = runtimes[0]};
}
