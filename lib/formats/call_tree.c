#include "formats/call_tree.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

const struct dfp_series *dfp_export_series(const struct dfp_profile *profile, struct dfp_error *err)
{
    if (profile->series.len)
        return &profile->series.items[profile->default_series];
    dfp_fail(err, -ENODATA, "export it as semantic, chrome, pftrace or firefox",
             "this format holds samples, and the profile has only markers");
    return NULL;
}

void dfp_call_tree_init(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                        const struct dfp_export_options *options, enum dfp_call_merge merge)
{
    *tree = (struct dfp_call_tree){.profile = profile,
                                   .scopes = options->scopes && profile->scopes.len > 1,
                                   .by_name = merge == DFP_CALLS_BY_NAME};
    dfp_resize(&tree->nodes, 1);
    dfp_resize(&tree->node_of_path, profile->paths.len);
    dfp_resize(&tree->callee_of_name, (size_t)profile->strings.entries.len + 1);
    dfp_push(&tree->callees, (struct dfp_callee){DFP_EMPTY_STACK_NAME, 0});
    for (uint32_t i = 1; i < profile->functions.len; i++) {
        uint32_t name = profile->functions.items[i].name;
        dfp_push(&tree->callees, (struct dfp_callee){name ? dfp_text(profile, name) : "[unknown]", i});
        tree->callee_of_name.items[name] = i;
    }
}

void dfp_call_tree_deinit(struct dfp_call_tree *tree)
{
    dfp_array_free(&tree->callees);
    dfp_array_free(&tree->nodes);
    dfp_interner_free(&tree->labels);
    dfp_array_free(&tree->callee_of_name);
    dfp_array_free(&tree->node_of_path);
    dfp_array_free(&tree->pending);
    dfp_map_free(&tree->children);
    dfp_map_free(&tree->placed_stacks);
}

static uint32_t child(struct dfp_call_tree *tree, uint32_t parent, uint32_t callee)
{
    uint32_t *node = dfp_map_slot(&tree->children, parent, callee);

    if (!*node)
        *node = dfp_push(&tree->nodes, (struct dfp_call_node){.parent = parent,
                                                              .callee = callee,
                                                              .depth = tree->nodes.items[parent].depth + 1});
    return *node;
}

static uint32_t label_callee(struct dfp_call_tree *tree, const char *label)
{
    uint32_t id = dfp_intern(&tree->labels, label, strlen(label)),
             callee = tree->profile->functions.len + id - 1;

    if (callee == tree->callees.len)
        dfp_push(&tree->callees, (struct dfp_callee){dfp_interned(&tree->labels, id).text, 0});
    return callee;
}

static uint32_t place_scopes(struct dfp_call_tree *tree, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = tree->profile;
    uint32_t path = p->scopes.items[sample->scope].path, *node_of_path = tree->node_of_path.items;

    if (!path)
        return child(
            tree, 0,
            label_callee(tree, sample->flags & DFP_SAMPLE_AMBIGUOUS ? "[ambiguous]" : "[unattributed]"));
    for (uint32_t up = path; up && !node_of_path[up]; up = p->paths.items[up].parent)
        dfp_push(&tree->pending, up);
    while (tree->pending.len) {
        uint32_t next = tree->pending.items[--tree->pending.len];
        char *label = dfp_format("scope:%s", dfp_text(p, p->paths.items[next].name));
        node_of_path[next] =
            child(tree, node_of_path[p->paths.items[next].parent], label_callee(tree, label));
        free(label);
    }
    return node_of_path[path];
}

uint32_t dfp_call_tree_place(struct dfp_call_tree *tree, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = tree->profile;
    uint32_t base = tree->scopes ? place_scopes(tree, sample) : 0, node = 0;

    if (!sample->stack)
        return child(tree, base, 0);
    for (uint32_t up = sample->stack; up && !(node = dfp_map_get(&tree->placed_stacks, base, up));
         up = p->stacks.items[up].parent)
        dfp_push(&tree->pending, up);
    for (node = node ? node : base; tree->pending.len;) {
        uint32_t stack = tree->pending.items[--tree->pending.len];
        uint32_t function = p->frames.items[p->stacks.items[stack].frame].function;
        if (tree->by_name && function)
            function = tree->callee_of_name.items[p->functions.items[function].name];
        *dfp_map_slot(&tree->placed_stacks, base, stack) = node = child(tree, node, function);
    }
    return node;
}

static int by_parent_and_name(const void *a, const void *b, void *context)
{
    const struct dfp_call_tree *tree = context;
    const struct dfp_call_node *x = &tree->nodes.items[*(const uint32_t *)a];
    const struct dfp_call_node *y = &tree->nodes.items[*(const uint32_t *)b];
    int order = x->parent != y->parent ? DFP_ORDER(x->parent, y->parent)
                                       : strcmp(dfp_call_name(tree, x), dfp_call_name(tree, y));

    return order ? order : DFP_ORDER(x->callee, y->callee);
}

/* Sorted by parent, every node is met after its parent has its place. */
static void order_depth_first(struct dfp_call_tree *tree)
{
    uint32_t count = tree->nodes.len, *sorted = dfp_alloc(count, sizeof *sorted);
    uint32_t *descendants = dfp_alloc(count, sizeof *descendants), *place = dfp_alloc(count, sizeof *place);
    struct dfp_call_node *ordered = dfp_alloc(tree->nodes.cap, sizeof *ordered), *nodes = tree->nodes.items;

    for (uint32_t i = count - 1; i > 0; i--) {
        descendants[nodes[i].parent] += descendants[i] + 1;
        sorted[i] = i;
    }
    qsort_r(sorted + 1, count - 1, sizeof *sorted, by_parent_and_name, tree);
    ordered[0] = nodes[0];
    for (uint32_t i = 1; i < count; i++) {
        uint32_t node = sorted[i], before = sorted[i - 1], parent = nodes[node].parent;
        bool has_elder = i > 1 && nodes[before].parent == parent;
        place[node] = has_elder ? place[before] + descendants[before] + 1 : place[parent] + 1;
        ordered[place[node]] = nodes[node];
        ordered[place[node]].parent = place[parent];
    }
    tree->nodes.items = ordered;
    free(nodes);
    free(place);
    free(descendants);
    free(sorted);
}

void dfp_call_tree_sum(struct dfp_call_tree *tree, const struct dfp_series *series)
{
    dfp_each (sample, &series->samples) {
        uint32_t node = dfp_call_tree_place(tree, sample);
        tree->nodes.items[node].self += sample->weight;
    }
    for (uint32_t i = tree->nodes.len - 1; i > 0; i--) {
        struct dfp_call_node *node = &tree->nodes.items[i];
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
    order_depth_first(tree);
}
