#include "formats/write/call_tree.h"

#include "formats/read/reader.h"

void dfp_call_tree_init(struct dfp_call_tree *tree, const struct dfp_profile *profile,
                        const struct dfp_export_options *options, enum dfp_call_merge merge)
{
    *tree = (struct dfp_call_tree){
        .profile = profile, .merge = merge, .scopes = options->scopes && profile->scopes.len > 1};
    dfp_push(&tree->callees, (struct dfp_callee){.name = ""});
    dfp_resize(&tree->sites, 1);
    dfp_resize(&tree->nodes, 1);
}

void dfp_call_tree_deinit(struct dfp_call_tree *tree)
{
    dfp_array_free(&tree->callees);
    dfp_array_free(&tree->sites);
    dfp_array_free(&tree->nodes);
    dfp_interner_free(&tree->callee_keys);
    dfp_buffer_free(&tree->key);
    dfp_array_free(&tree->pending);
    dfp_map_free(&tree->site_ids);
    dfp_map_free(&tree->site_of_frame);
    dfp_map_free(&tree->children);
    dfp_map_free(&tree->placed_paths);
    dfp_map_free(&tree->placed_stacks);
}

/* Callees of one name are the same unless their `distinction` differs. */
static uint32_t find_callee(struct dfp_call_tree *tree, uint32_t distinction, struct dfp_callee callee)
{
    tree->key.len = 0;
    dfp_buffer_append(&tree->key, &distinction, sizeof distinction);
    dfp_buffer_append(&tree->key, callee.name, strlen(callee.name));
    uint32_t id = dfp_intern(&tree->callee_keys, tree->key.data, tree->key.len);

    callee.name = dfp_interned(&tree->callee_keys, id).text + sizeof distinction;
    return id < tree->callees.len ? id : dfp_push(&tree->callees, callee);
}

static uint32_t find_site(struct dfp_call_tree *tree, struct dfp_call_site site)
{
    uint32_t *id = dfp_map_slot(&tree->site_ids, site.callee, site.frame);
    return *id = *id ? *id : dfp_push(&tree->sites, site);
}

static uint32_t label_site(struct dfp_call_tree *tree, const char *label)
{
    return find_site(
        tree, (struct dfp_call_site){.callee = find_callee(tree, 0, (struct dfp_callee){.name = label})});
}

static uint32_t frame_site(struct dfp_call_tree *tree, uint32_t id)
{
    const struct dfp_profile *p = tree->profile;
    const struct dfp_frame *frame = &p->frames.items[id];
    const struct dfp_function *function = &p->functions.items[frame->function];
    uint32_t *known = dfp_map_slot(&tree->site_of_frame, id, 0);

    if (*known)
        return *known;
    uint32_t distinction = tree->merge == DFP_CALLS_BY_NAME     ? 0
                           : tree->merge == DFP_CALLS_BY_SOURCE ? dfp_function_source(p, function)
                                                                : frame->function;
    struct dfp_callee callee = {function->name ? dfp_text(p, function->name) : "[unknown]", frame->function,
                                function->file ? function->file : frame->file};
    struct dfp_call_site site = {.callee = find_callee(tree, distinction, callee)};
    if (tree->merge == DFP_CALLS_BY_FRAME) {
        site.frame = id;
        site.line = frame->file == tree->callees.items[site.callee].file ? frame->line : 0;
    }
    return *known = find_site(tree, site);
}

static uint32_t child(struct dfp_call_tree *tree, uint32_t parent, uint32_t site)
{
    uint32_t *node = dfp_map_slot(&tree->children, parent, site);

    if (!*node)
        *node = dfp_push(&tree->nodes, (struct dfp_call_node){.parent = parent,
                                                              .site = site,
                                                              .callee = tree->sites.items[site].callee,
                                                              .depth = tree->nodes.items[parent].depth + 1});
    return *node;
}

static uint32_t place_scopes(struct dfp_call_tree *tree, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = tree->profile;
    uint32_t node = 0;

    if (!sample->scope)
        return child(
            tree, 0,
            label_site(tree, sample->flags & DFP_SAMPLE_AMBIGUOUS ? "[ambiguous]" : "[unattributed]"));
    for (uint32_t up = p->scopes.items[sample->scope].path;
         up && !(node = dfp_map_get(&tree->placed_paths, up, 0)); up = p->paths.items[up].parent)
        dfp_push(&tree->pending, up);
    while (tree->pending.len) {
        uint32_t path = tree->pending.items[--tree->pending.len];
        char *label = dfp_format("scope:%s", dfp_text(p, p->paths.items[path].name));
        node = child(tree, node, label_site(tree, label));
        *dfp_map_slot(&tree->placed_paths, path, 0) = node;
        free(label);
    }
    return node;
}

uint32_t dfp_call_tree_place(struct dfp_call_tree *tree, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = tree->profile;
    uint32_t base = tree->scopes ? place_scopes(tree, sample) : 0, node = 0;

    if (!sample->stack)
        return child(tree, base, label_site(tree, DFP_IMPORT_NO_STACK));
    for (uint32_t up = sample->stack; up && !(node = dfp_map_get(&tree->placed_stacks, base, up));
         up = p->stacks.items[up].parent)
        dfp_push(&tree->pending, up);
    for (node = node ? node : base; tree->pending.len;) {
        uint32_t stack = tree->pending.items[--tree->pending.len];
        node = child(tree, node, frame_site(tree, p->stacks.items[stack].frame));
        *dfp_map_slot(&tree->placed_stacks, base, stack) = node;
    }
    return node;
}

void dfp_call_tree_sites(const struct dfp_call_tree *tree, uint32_t node, dfp_u32_array *sites)
{
    dfp_resize(sites, tree->nodes.items[node].depth);
    for (; node; node = tree->nodes.items[node].parent)
        sites->items[tree->nodes.items[node].depth - 1] = tree->nodes.items[node].site;
}

static int by_parent_and_name(const void *a, const void *b, void *context)
{
    const struct dfp_call_tree *tree = context;
    const struct dfp_call_node *x = &tree->nodes.items[*(const uint32_t *)a];
    const struct dfp_call_node *y = &tree->nodes.items[*(const uint32_t *)b];
    int order = x->parent != y->parent ? DFP_ORDER(x->parent, y->parent)
                                       : strcmp(dfp_call_name(tree, x), dfp_call_name(tree, y));

    return order ? order : DFP_ORDER(x->site, y->site);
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
        uint32_t node = sample->weight ? dfp_call_tree_place(tree, sample) : 0;
        tree->nodes.items[node].self += sample->weight;
    }
    for (uint32_t i = tree->nodes.len - 1; i > 0; i--) {
        struct dfp_call_node *node = &tree->nodes.items[i];
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
    order_depth_first(tree);
}
