#include "formats/write/stacks.h"

#include <string.h>

/* Callees of one name are the same unless their `distinction` differs. */
static uint32_t find_callee(struct dfp_export_stacks *stacks, uint32_t distinction, struct dfp_callee callee)
{
    stacks->key.len = 0;
    dfp_buffer_append(&stacks->key, &distinction, sizeof distinction);
    dfp_buffer_append(&stacks->key, callee.name, strlen(callee.name));
    uint32_t id = dfp_intern(&stacks->callee_keys, stacks->key.data, stacks->key.len);

    callee.name = dfp_interned(&stacks->callee_keys, id).text + sizeof distinction;
    return id < stacks->callees.len ? id : dfp_push(&stacks->callees, callee);
}

static uint32_t find_site(struct dfp_export_stacks *stacks, struct dfp_call_site site)
{
    uint32_t *id = dfp_map_slot(&stacks->site_ids, site.callee, site.frame);
    return *id = *id ? *id : dfp_push(&stacks->sites, site);
}

static uint32_t frame_site(void *context, uint32_t id)
{
    struct dfp_export_stacks *stacks = context;
    const struct dfp_profile *p = stacks->profile;
    const struct dfp_frame *frame = &p->frames.items[id];
    const struct dfp_function *function = &p->functions.items[frame->function];
    uint32_t *known = dfp_map_slot(&stacks->site_of_frame, id, 0);

    if (*known)
        return *known;
    uint32_t distinction = stacks->detail == DFP_STACKS_BY_NAME     ? 0
                           : stacks->detail == DFP_STACKS_BY_SOURCE ? dfp_function_source(p, function)
                                                                    : frame->function;
    struct dfp_callee callee = {function->name ? dfp_text(p, function->name) : "[unknown]", frame->function,
                                function->file ? function->file : frame->file};
    struct dfp_call_site site = {.callee = find_callee(stacks, distinction, callee)};
    if (stacks->detail == DFP_STACKS_BY_FRAME) {
        site.frame = id;
        site.line = frame->file == stacks->callees.items[site.callee].file ? frame->line : 0;
    }
    return *known = find_site(stacks, site);
}

void dfp_export_stacks_init(struct dfp_export_stacks *stacks, const struct dfp_profile *profile,
                            const struct dfp_export_options *options, enum dfp_stack_detail detail)
{
    *stacks = (struct dfp_export_stacks){
        .profile = profile,
        .detail = detail,
        .scopes = options->scopes && profile->scopes.len > 1,
        .placer = {.tree = &stacks->tree, .profile = profile, .key_of_frame = frame_site, .context = stacks}};
    dfp_call_tree_init(&stacks->tree);
    dfp_push(&stacks->callees, (struct dfp_callee){.name = ""});
    dfp_resize(&stacks->sites, 1);
}

void dfp_export_stacks_deinit(struct dfp_export_stacks *stacks)
{
    dfp_call_tree_deinit(&stacks->tree);
    dfp_stack_placer_deinit(&stacks->placer);
    dfp_array_free(&stacks->callees);
    dfp_array_free(&stacks->sites);
    dfp_interner_free(&stacks->callee_keys);
    dfp_interner_free(&stacks->spellings);
    dfp_interner_free(&stacks->locations);
    dfp_array_free(&stacks->location_sites);
    dfp_buffer_free(&stacks->key);
    dfp_array_free(&stacks->pending_paths);
    dfp_map_free(&stacks->site_ids);
    dfp_map_free(&stacks->site_of_frame);
    dfp_map_free(&stacks->placed_paths);
}

static uint32_t place_label(struct dfp_export_stacks *stacks, uint32_t parent, const char *label)
{
    uint32_t callee = find_callee(stacks, 0, (struct dfp_callee){.name = label});
    return dfp_call_child(&stacks->tree, parent, find_site(stacks, (struct dfp_call_site){.callee = callee}));
}

static uint32_t place_scopes(struct dfp_export_stacks *stacks, const struct dfp_sample *sample)
{
    const struct dfp_profile *p = stacks->profile;
    uint32_t node = 0;

    if (!sample->scope)
        return place_label(stacks, 0,
                           sample->flags & DFP_SAMPLE_AMBIGUOUS ? "[ambiguous]" : "[unattributed]");
    for (uint32_t up = p->scopes.items[sample->scope].path;
         up && !(node = dfp_map_get(&stacks->placed_paths, up, 0)); up = p->paths.items[up].parent)
        dfp_push(&stacks->pending_paths, up);
    while (stacks->pending_paths.len) {
        uint32_t path = stacks->pending_paths.items[--stacks->pending_paths.len];
        char *label = dfp_format("scope:%s", dfp_text(p, p->paths.items[path].name));
        node = place_label(stacks, node, label);
        *dfp_map_slot(&stacks->placed_paths, path, 0) = node;
        free(label);
    }
    return node;
}

uint32_t dfp_export_place(struct dfp_export_stacks *stacks, const struct dfp_sample *sample)
{
    uint32_t base = stacks->scopes ? place_scopes(stacks, sample) : 0;

    return sample->stack ? dfp_place_stack(&stacks->placer, base, sample->stack)
                         : place_label(stacks, base, DFP_IMPORT_NO_STACK);
}

static int by_name(void *context, uint32_t a, uint32_t b)
{
    const struct dfp_export_stacks *stacks = context;
    int order = strcmp(stacks->callees.items[stacks->sites.items[a].callee].name,
                       stacks->callees.items[stacks->sites.items[b].callee].name);

    return order ? order : DFP_ORDER(a, b);
}

void dfp_export_sum(struct dfp_export_stacks *stacks, const struct dfp_series *series)
{
    dfp_each (sample, &series->samples) {
        uint32_t call = sample->weight ? dfp_export_place(stacks, sample) : 0;
        stacks->tree.calls.items[call].self += sample->weight;
    }
    dfp_calls_sum(&stacks->tree.calls);
    dfp_calls_sort(&stacks->tree.calls, by_name, stacks);
}

static const struct dfp_frame *frame_at(const struct dfp_export_stacks *stacks, uint32_t site)
{
    return &stacks->profile->frames.items[stacks->sites.items[site].frame];
}

void dfp_export_locations(struct dfp_export_stacks *stacks, uint32_t leaf, dfp_u64_array *ids)
{
    const struct dfp_call *calls = stacks->tree.calls.items;
    dfp_u32_array *sites = &stacks->location_sites;

    ids->len = sites->len = 0;
    for (const struct dfp_call *call = &calls[leaf]; call->depth; call = &calls[call->parent]) {
        dfp_push(sites, call->key);
        if (frame_at(stacks, call->key)->flags & DFP_FRAME_INLINED &&
            frame_at(stacks, calls[call->parent].key)->function)
            continue;
        dfp_push(ids, dfp_intern(&stacks->locations, sites->items, sites->len * sizeof *sites->items));
        sites->len = 0;
    }
}

uint32_t dfp_location_site(const struct dfp_location *location, uint32_t index)
{
    uint32_t site;

    memcpy(&site, location->sites + index * sizeof site, sizeof site);
    return site;
}

struct dfp_location dfp_export_location(const struct dfp_export_stacks *stacks, uint32_t id)
{
    struct dfp_interned sites = dfp_interned(&stacks->locations, id);
    struct dfp_location location = {.sites = sites.text, .count = sites.len / sizeof(uint32_t)};
    const struct dfp_frame *frame = frame_at(stacks, dfp_location_site(&location, location.count - 1));

    location.module = stacks->profile->functions.items[frame->function].module;
    location.address = frame->flags & (DFP_FRAME_FILE_OFFSET | DFP_FRAME_IMAGE_OFFSET) ? 0 : frame->address;
    return location;
}

static unsigned *places_of_callees(const struct dfp_export_stacks *stacks)
{
    unsigned *places = dfp_alloc(stacks->callees.len, sizeof *places);

    dfp_each_row (call, &stacks->tree.calls)
        places[dfp_callee_of(stacks, call)] |=
            (call->depth == 1 ? DFP_STARTS_A_STACK : 0) | (call->self ? DFP_ENDS_A_STACK : 0);
    return places;
}

/* Every original name is interned first, so that none is taken by another's new spelling. */
void dfp_export_respell(struct dfp_export_stacks *stacks, dfp_respeller *respell)
{
    struct dfp_interner *spellings = &stacks->spellings;
    struct dfp_buffer *name = &stacks->key;
    struct dfp_map new_spelling = {0}, copies = {0};
    unsigned *places = places_of_callees(stacks);

    dfp_each_row (callee, &stacks->callees)
        dfp_intern(spellings, callee->name, strlen(callee->name));
    dfp_each_row (callee, &stacks->callees) {
        uint32_t original = dfp_intern(spellings, callee->name, strlen(callee->name));
        uint32_t *id = dfp_map_slot(&new_spelling, original, 0);
        name->len = 0;
        dfp_export_plain_name(name, callee->name);
        if (respell)
            respell(name, places[callee - stacks->callees.items]);
        size_t len = name->len;
        for (uint32_t first = dfp_intern_find(spellings, name->data, len), taken = first;
             !*id && taken && taken != original; taken = dfp_intern_find(spellings, name->data, name->len)) {
            name->len = len;
            dfp_buffer_printf(name, " (%u)", 1 + ++*dfp_map_slot(&copies, first, 0));
        }
        *id = *id ? *id : dfp_intern(spellings, name->data, name->len);
        callee->name = dfp_interned(spellings, *id).text;
    }
    dfp_map_free(&copies);
    dfp_map_free(&new_spelling);
    free(places);
}

struct dfp_call_graph dfp_export_graph(const struct dfp_export_stacks *stacks, const bool *hidden)
{
    uint32_t *callee_of_site = dfp_alloc(stacks->sites.len, sizeof *callee_of_site);

    for (uint32_t i = 1; i < stacks->sites.len; i++)
        callee_of_site[i] = stacks->sites.items[i].callee;
    struct dfp_call_graph graph =
        dfp_call_graph_of(&stacks->tree.calls, callee_of_site, stacks->callees.len, hidden);
    free(callee_of_site);
    return graph;
}
