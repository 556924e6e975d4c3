#include "formats/read/stack_estimate.h"

/* Paths are exponential in number, so a share below one part in FINEST_SHARE of the total is not divided
 * further: it follows the heaviest caller. Past MAX_STEPS, every path goes straight to a root. */
enum { FINEST_SHARE = 20000, MAX_DEPTH = 200, MAX_STEPS = 200 * 1000 * 1000 };

/* A function. */
struct vertex {
    uint32_t lines, calls, end; /* its rows of `costs`: self costs, then its callers' calls, heaviest first */
    long double uncalled;       /* its inclusive cost less its callers' calls: what it spent as a root */
    uint32_t home;              /* the stack of its callers on a shortest path from a root */
    bool has_home, on_path;
};

/* A part of a function's self cost, and the stack of its callers. */
struct share {
    int64_t amount;
    uint32_t stack;
};

struct estimate {
    struct dfp_reader *in;
    const struct dfp_graph_cost *costs;
    struct vertex *vertices;
    DFP_ARRAY(struct share) shares;
    uint32_t path[MAX_DEPTH]; /* frames of callers, innermost first */
    int64_t finest, steps;
};

void dfp_cost_graph_add(struct dfp_cost_graph *graph, uint32_t frame, uint32_t callee, int64_t cost)
{
    if (!cost)
        return;
    uint32_t *row = dfp_map_slot(&graph->index, frame, callee);
    if (!*row)
        *row = dfp_push(&graph->costs, (struct dfp_graph_cost){0, frame, callee, callee != 0}) + 1;
    graph->costs.items[*row - 1].cost = dfp_add_saturating(graph->costs.items[*row - 1].cost, cost);
}

static uint32_t function_of(const struct estimate *e, uint32_t frame)
{
    return e->in->profile->frames.items[frame].function;
}

static int by_function_and_cost(const void *a, const void *b)
{
    const struct dfp_graph_cost *x = a, *y = b;
    return x->function != y->function ? DFP_ORDER(x->function, y->function)
           : x->is_call != y->is_call ? DFP_ORDER(x->is_call, y->is_call)
           : x->cost != y->cost       ? DFP_ORDER(y->cost, x->cost)
                                      : DFP_ORDER(x->frame, y->frame);
}

static void index_costs(struct estimate *e, struct dfp_cost_graph *graph)
{
    int64_t total = 0;

    dfp_each (cost, &graph->costs)
        cost->function = cost->is_call ? cost->function : function_of(e, cost->frame);
    dfp_sort(&graph->costs, by_function_and_cost);
    for (uint32_t i = 0; i < graph->costs.len; i++) {
        const struct dfp_graph_cost *cost = &graph->costs.items[i];
        struct vertex *vertex = &e->vertices[cost->function];
        if (!vertex->end)
            vertex->lines = vertex->calls = i;
        vertex->calls += !cost->is_call;
        vertex->end = i + 1;
        e->vertices[function_of(e, cost->frame)].uncalled += cost->cost;
        if (cost->is_call)
            vertex->uncalled -= cost->cost;
        else
            total = dfp_add_saturating(total, DFP_MAX(cost->cost, 0));
    }
    e->finest = total / FINEST_SHARE;
}

static int by_caller(const void *a, const void *b, void *estimate)
{
    const struct estimate *e = estimate;
    uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;
    uint32_t x = function_of(e, e->costs[i].frame), y = function_of(e, e->costs[j].frame);
    return x != y ? DFP_ORDER(x, y) : DFP_ORDER(i, j);
}

/* Breadth first from the roots. A cycle that no root reaches keeps the empty home. */
static void find_homes(struct estimate *e, uint32_t cost_count, uint32_t function_count)
{
    uint32_t *order = dfp_alloc(cost_count, sizeof *order), *first = dfp_alloc(function_count, sizeof *first);
    dfp_u32_array queue = {0};

    for (uint32_t i = 0; i < cost_count; i++)
        order[i] = i;
    qsort_r(order, cost_count, sizeof *order, by_caller, e);
    for (uint32_t i = cost_count; i-- > 0;)
        first[function_of(e, e->costs[order[i]].frame)] = i;
    for (uint32_t function = 1; function < function_count; function++) {
        struct vertex *vertex = &e->vertices[function];
        vertex->has_home = vertex->calls == vertex->end || vertex->uncalled > 0;
        if (vertex->has_home)
            dfp_push(&queue, function);
    }
    for (uint32_t next = 0; next < queue.len; next++) {
        uint32_t caller = queue.items[next];
        for (uint32_t i = first[caller]; i < cost_count && function_of(e, e->costs[order[i]].frame) == caller;
             i++) {
            const struct dfp_graph_cost *call = &e->costs[order[i]];
            struct vertex *callee = &e->vertices[call->function];
            if (callee->has_home)
                continue;
            callee->has_home = true;
            callee->home = dfp_reader_stack(e->in, e->vertices[caller].home, call->frame);
            dfp_push(&queue, call->function);
        }
    }
    dfp_array_free(&queue);
    free(first);
    free(order);
}

static void add_share(struct estimate *e, uint32_t stack, uint32_t depth, int64_t amount)
{
    e->steps += 20 * depth;
    while (depth)
        stack = dfp_reader_stack(e->in, stack, e->path[--depth]);
    dfp_push(&e->shares, (struct share){amount, stack});
}

/* A path holds a function once: the graph does not say how deep a recursion went. */
static bool can_follow(struct estimate *e, const struct dfp_graph_cost *call)
{
    e->steps++;
    return call->cost > 0 && !e->vertices[function_of(e, call->frame)].on_path;
}

static void share_out(struct estimate *e, uint32_t function, uint32_t depth, int64_t amount);

static void follow(struct estimate *e, const struct dfp_graph_cost *call, uint32_t depth, int64_t amount)
{
    e->path[depth] = call->frame;
    share_out(e, function_of(e, call->frame), depth + 1, amount);
}

/* Gives what is left for the function as a root. Cutting at running totals makes the parts add up exactly. */
static int64_t divide(struct estimate *e, const struct vertex *vertex, uint32_t depth, int64_t amount)
{
    long double total = DFP_MAX(vertex->uncalled, 0), running = 0;
    int64_t given = 0;

    for (uint32_t i = vertex->calls; i < vertex->end; i++)
        total += can_follow(e, &e->costs[i]) ? e->costs[i].cost : 0;
    for (uint32_t i = vertex->calls; i < vertex->end; i++) {
        if (!can_follow(e, &e->costs[i]))
            continue;
        running += e->costs[i].cost;
        int64_t part = (int64_t)fminl(rintl(amount * running / total), amount) - given;
        if (part > 0)
            follow(e, &e->costs[i], depth, part);
        given += part;
    }
    return amount - given;
}

static void share_out(struct estimate *e, uint32_t function, uint32_t depth, int64_t amount)
{
    struct vertex *vertex = &e->vertices[function];
    uint32_t heaviest = depth < MAX_DEPTH && e->steps < MAX_STEPS ? vertex->calls : vertex->end;

    vertex->on_path = true;
    while (heaviest < vertex->end && !can_follow(e, &e->costs[heaviest]))
        heaviest++;
    if (heaviest < vertex->end && (!depth || amount > e->finest)) {
        amount = divide(e, vertex, depth, amount);
    } else if (heaviest < vertex->end && e->costs[heaviest].cost >= vertex->uncalled) {
        follow(e, &e->costs[heaviest], depth, amount);
        amount = 0;
    }
    if (amount)
        add_share(e, vertex->home, depth, amount);
    vertex->on_path = false;
}

static void add_sample(struct estimate *e, uint32_t series, uint32_t callers, uint32_t frame, int64_t amount)
{
    dfp_reader_sample(e->in, series, (struct dfp_sample){.stack = dfp_reader_stack(e->in, callers, frame)},
                      amount);
}

/* The lines take the shares in turn, so that both keep their sums. */
static void add_samples(struct estimate *e, uint32_t function, uint32_t series)
{
    const struct vertex *vertex = &e->vertices[function];
    int64_t self = 0;
    uint32_t next = 0;

    for (uint32_t i = vertex->lines; i < vertex->calls; i++)
        self = dfp_add_saturating(self, DFP_MAX(e->costs[i].cost, 0));
    e->shares.len = 0;
    if (self)
        share_out(e, function, 0, self);
    for (uint32_t i = vertex->lines; i < vertex->calls; i++) {
        int64_t left = e->costs[i].cost;
        while (left > 0 && next < e->shares.len) {
            struct share *share = &e->shares.items[next];
            int64_t amount = DFP_MIN(left, share->amount);
            add_sample(e, series, share->stack, e->costs[i].frame, amount);
            left -= amount;
            share->amount -= amount;
            next += !share->amount;
        }
        if (left)
            add_sample(e, series, vertex->home, e->costs[i].frame, left);
    }
}

void dfp_cost_graph_finish(struct dfp_reader *in, struct dfp_cost_graph *graph, uint32_t series)
{
    uint32_t function_count = in->profile->functions.len;
    struct estimate e = {.in = in, .costs = graph->costs.items};

    if (!in->failed && graph->costs.len) {
        e.vertices = dfp_alloc(function_count, sizeof *e.vertices);
        index_costs(&e, graph);
        find_homes(&e, graph->costs.len, function_count);
        for (uint32_t function = 1; function < function_count && !in->failed; function++)
            add_samples(&e, function, series);
    }
    free(e.vertices);
    dfp_array_free(&e.shares);
    dfp_array_free(&graph->costs);
    dfp_map_free(&graph->index);
}
