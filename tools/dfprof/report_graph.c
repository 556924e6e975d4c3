/* Has Graphviz place the heaviest functions and their calls. It is given numbers only, never a name, and the
 * page draws the result with the weights of whatever is selected. */
#include "report_detail.h"

#include "analysis/calls/calls.h"
#include "analysis/calls/top.h"
#include "analysis/tally.h"
#include "analysis/values.h"
#include "base/memory.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRAPHS = 8, NODES = 32, EDGES = 56, LEAST_SHARE_DIVISOR = 200 };

/* For each row, the weight on each stack of its samples, with its descendants'. Row 0 is everything. */
static void weigh_rows(const struct dfp_profile *profile, const struct dfp_sum *rows, uint32_t count,
                       int64_t **weights)
{
    uint32_t *under = dfp_alloc(profile->paths.len, sizeof *under); /* a bit for each row */

    for (uint32_t i = 0; i < count; i++) {
        weights[i] = dfp_alloc(profile->stacks.len, sizeof **weights);
        under[rows[i].a] |= 1u << i;
    }
    for (uint32_t path = 1; path < profile->paths.len; path++)
        under[path] |= under[profile->paths.items[path].parent];
    dfp_each (sample, &dfp_weight_series(profile)->samples)
        for (uint32_t bits = under[profile->scopes.items[sample->scope].path]; bits; bits &= bits - 1)
            weights[__builtin_ctz(bits)][sample->stack] += sample->weight;
    free(under);
}

/* Half go by their own weight, or the callers of the hottest code would crowd it out. */
static bool *choose_functions(const struct dfp_profile *profile, const int64_t *weights)
{
    dfp_ranking ranking = dfp_rank_functions(profile, weights);
    bool *chosen = dfp_alloc(profile->functions.len, sizeof *chosen);
    uint32_t count = 0;
    int64_t whole = 0;

    dfp_each (rank, &ranking)
        whole += rank->self;
    for (uint32_t room = NODES / 2; room <= NODES; room += NODES / 2) {
        dfp_each (rank, &ranking) {
            if (count < room && rank->key && !chosen[rank->key] &&
                (room < NODES ? rank->self : rank->total) > whole / LEAST_SHARE_DIVISOR) {
                chosen[rank->key] = true;
                count++;
            }
        }
        dfp_sort(&ranking, dfp_by_total);
    }
    dfp_array_free(&ranking);
    return chosen;
}

/* From each chosen function to the next one down a stack, the heaviest first. Makes `weights` inclusive. */
static struct dfp_tally rank_edges(const struct dfp_profile *profile, const bool *chosen, int64_t *weights)
{
    uint32_t *nearest = dfp_alloc(profile->stacks.len, sizeof *nearest);
    struct dfp_tally edges = {0};

    for (uint32_t stack = profile->stacks.len - 1; stack; stack--)
        weights[profile->stacks.items[stack].parent] += weights[stack];
    for (uint32_t stack = 1; stack < profile->stacks.len; stack++) {
        uint32_t caller = nearest[profile->stacks.items[stack].parent];
        uint32_t function = weights[stack] ? dfp_leaf_function(profile, stack) : 0;
        nearest[stack] = chosen[function] ? function : caller;
        if (caller && nearest[stack] != caller) {
            struct dfp_sum *edge = dfp_tally_at(&edges, caller, function);
            edge->amount = dfp_add_saturating(edge->amount, weights[stack]);
        }
    }
    dfp_tally_rank(&edges);
    free(nearest);
    return edges;
}

/* Frees `weights`. */
static void write_graph(FILE *out, const struct report_detail *detail, uint32_t row, int64_t *weights)
{
    bool *chosen = choose_functions(detail->profile, weights);
    struct dfp_tally edges = rank_edges(detail->profile, chosen, weights);
    uint32_t spare = EDGES - NODES;

    fprintf(out,
            "digraph %u { nslimit=4; mclimit=0.5; ranksep=0.36; nodesep=0.2; edge [dir=none]\n"
            "node [shape=box, label=\"\", fixedsize=true, width=2.3, height=0.56]\n",
            row);
    for (uint32_t function = 1; function < detail->profile->functions.len; function++)
        if (chosen[function])
            fprintf(out, "%u\n", function);
    /* Every function keeps its heaviest caller. */
    dfp_each (edge, &edges.sums) {
        if (!chosen[edge->b] && !spare)
            continue;
        spare -= !chosen[edge->b];
        fprintf(out, "%u -> %u [weight=%d]\n", (uint32_t)edge->a, (uint32_t)edge->b, chosen[edge->b] ? 4 : 1);
        chosen[edge->b] = false;
    }
    fputs("}\n", out);
    dfp_tally_free(&edges);
    free(chosen);
    free(weights);
}

/* One for the whole profile, and one for each of the heaviest scopes that differ from what holds them. */
static uint32_t write_graphs(FILE *out, const struct report_detail *detail)
{
    int64_t *inclusive = dfp_alloc((size_t)detail->profile->paths.len + 2, sizeof *inclusive);
    struct dfp_tally rows = {0};

    dfp_tally_at(&rows, 0, 0)->amount = inclusive[0] = dfp_whole_weight(detail->profile);
    dfp_json_each (scope, json_object_get(detail->model, "scopes")) {
        int64_t id = dfp_get_integer(scope, "id");
        inclusive[id] = dfp_get_integer(scope, "inclusive");
        if (id < detail->profile->paths.len && inclusive[id] > 0 &&
            inclusive[id] < inclusive[dfp_get_integer(scope, "parent")] / 10 * 9)
            dfp_tally_at(&rows, (uint64_t)id, 0)->amount = inclusive[id];
    }
    dfp_tally_rank(&rows);
    uint32_t count = DFP_MIN(rows.sums.len, GRAPHS);
    int64_t *weights[GRAPHS];
    weigh_rows(detail->profile, rows.sums.items, count, weights);
    for (uint32_t i = 0; i < count; i++)
        write_graph(out, detail, (uint32_t)rows.sums.items[i].a, weights[i]);
    dfp_tally_free(&rows);
    free(inclusive);
    return count;
}

static bool run_dot(FILE *in, FILE *out)
{
    posix_spawn_file_actions_t actions;
    pid_t dot;
    int status = 1;

    rewind(in);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawnp(&dot, "dot", &actions, NULL, (char *[]){"dot", "-Tjson0", NULL}, environ) == 0)
        waitpid(dot, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    rewind(out);
    return status == 0;
}

void report_add_graphs(struct report_detail *detail)
{
    FILE *in = tmpfile(), *out = tmpfile();
    json_t *graphs = json_array();
    uint32_t count = in && out && dfp_weight_series(detail->profile) ? write_graphs(in, detail) : 0;

    if (count && run_dot(in, out))
        while (count--)
            json_array_append_new(graphs, json_loadf(out, JSON_DISABLE_EOF_CHECK, NULL));
    json_object_set_new(detail->json, "graphs", graphs);
    if (in)
        fclose(in);
    if (out)
        fclose(out);
}
