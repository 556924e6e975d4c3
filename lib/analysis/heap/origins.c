#include "analysis/heap/origins.h"

#include "analysis/calls/calls.h"
#include "analysis/scopes/site.h"

static bool has_function(const struct dfp_origin *origin, uint32_t function)
{
    for (size_t i = 0; i < DFP_CHAIN_FUNCTIONS; i++)
        if (origin->functions[i] == function)
            return true;
    return false;
}

static struct dfp_origin origin_of(const struct dfp_rollup *s, uint32_t row, uint32_t stack)
{
    struct dfp_site site = dfp_site_of(s, stack);
    struct dfp_origin origin = {.row = row, .library = site.from ? site.function : 0};
    bool has_own = s->own_callers[stack];

    for (uint32_t len = 0; stack && len < DFP_CHAIN_FUNCTIONS;
         stack = s->profile->stacks.items[stack].parent) {
        uint32_t function = has_own ? s->own_callers[stack] : dfp_leaf_function(s->profile, stack);
        if (function && !has_function(&origin, function))
            origin.functions[len++] = function;
    }
    return origin;
}

struct dfp_origins dfp_origins_of(struct dfp_arena *arena, const struct dfp_rollup *s)
{
    const struct dfp_profile *p = s->profile;
    struct dfp_origins origins = {.of_block =
                                      dfp_arena_alloc(arena, p->blocks.len, sizeof *origins.of_block)};
    struct dfp_interner known = {0};
    struct dfp_map by_stack = {0};

    for (uint32_t i = 0; i < p->blocks.len; i++) {
        const struct dfp_sample *sample = &p->blocks.items[i].sample;
        uint32_t row = dfp_sample_row(s, sample), *id = dfp_map_slot(&by_stack, row, sample->stack);
        if (!*id) {
            struct dfp_origin origin = origin_of(s, row, sample->stack);
            *id = dfp_intern(&known, &origin, sizeof origin);
            if (*id > origins.all.len)
                dfp_add(arena, &origins.all, origin);
        }
        origins.of_block[i] = *id - 1;
    }
    dfp_interner_free(&known);
    dfp_map_free(&by_stack);
    return origins;
}

struct dfp_origins dfp_pool_origins(struct dfp_arena *arena, const struct dfp_rollup *s,
                                    const struct dfp_origins *origins, const int64_t *weights)
{
    uint32_t blocks = s->profile->blocks.len;
    struct dfp_origins pooled = {.of_block = dfp_arena_alloc(arena, blocks, sizeof *pooled.of_block)};
    uint32_t *heaviest = dfp_arena_alloc(arena, s->rows.len, sizeof *heaviest); /* one more than its index */

    for (uint32_t i = 0; i < origins->all.len; i++) {
        uint32_t *pool = &heaviest[dfp_add(arena, &pooled.all, origins->all.items[i])->row];
        if (weights[i] > 0 && (!*pool || weights[i] > weights[*pool - 1]))
            *pool = i + 1;
    }
    for (uint32_t i = 0; i < origins->all.len; i++)
        if (weights[i] > 0 && heaviest[origins->all.items[i].row] != i + 1)
            pooled.all.items[heaviest[origins->all.items[i].row] - 1].others++;
    for (uint32_t i = 0; i < blocks; i++) {
        uint32_t id = origins->of_block[i];
        pooled.of_block[i] = weights[id] > 0 ? heaviest[origins->all.items[id].row] - 1 : id;
    }
    return pooled;
}
