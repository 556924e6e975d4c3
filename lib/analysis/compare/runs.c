#include "analysis/compare/runs.h"

#include "analysis/calls/names.h"
#include "profile/short_names.h"

#include <string.h>

void dfp_runs_init(struct dfp_runs *set, const char *const *scope_names, size_t count)
{
    *set = (struct dfp_runs){0};
    dfp_resize(&set->paths, 1);
    dfp_call_tree_init(&set->tree);
    dfp_resize(&set->path_of_call, 1);
    dfp_resize(&set->scope_name_runs, count);
    for (size_t i = 0; i < count; i++)
        dfp_push(&set->scope_names, scope_names[i]);
}

void dfp_runs_deinit(struct dfp_runs *set)
{
    dfp_each (run, &set->runs) {
        dfp_array_free(&run->meta);
        dfp_array_free(&run->scopes);
        dfp_array_free(&run->functions);
        dfp_array_free(&run->calls);
        dfp_array_free(&run->heap);
    }
    dfp_array_free(&set->runs);
    dfp_array_free(&set->paths);
    dfp_call_tree_deinit(&set->tree);
    dfp_array_free(&set->path_of_call);
    dfp_array_free(&set->scope_names);
    dfp_array_free(&set->scope_name_runs);
    dfp_interner_free(&set->strings);
    dfp_map_free(&set->path_index);
}

/* ---- Looking things up ---- */

uint32_t dfp_runs_intern(struct dfp_runs *set, const char *text)
{
    return dfp_intern(&set->strings, text, strlen(text));
}

/* For rows that start with their key. */
static int by_key(const void *a, const void *b)
{
    return DFP_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

#define find_row(key, rows)                                                                                  \
    ((rows)->len ? bsearch(&(key), (rows)->items, (rows)->len, sizeof *(rows)->items, by_key) : NULL)

const struct dfp_run_scope *dfp_run_scope(const struct dfp_run *run, uint32_t path)
{
    return find_row(path, &run->scopes);
}

const struct dfp_run_function *dfp_run_function(const struct dfp_run *run, uint32_t name)
{
    return find_row(name, &run->functions);
}

const char *dfp_run_meta(const struct dfp_runs *set, const struct dfp_run *run, const char *key, bool custom)
{
    dfp_each (meta, &run->meta)
        if (meta->custom == custom && !strcmp(dfp_runs_text(set, meta->key), key))
            return dfp_runs_text(set, meta->value);
    return NULL;
}

const char *dfp_runs_unit(const struct dfp_runs *set)
{
    uint32_t unit = set->runs.len ? set->runs.items[0].unit : 0;

    dfp_each (run, &set->runs)
        unit = run->unit == unit ? unit : 0;
    return unit ? dfp_runs_text(set, unit) : NULL;
}

void dfp_runs_path_names(const struct dfp_runs *set, uint32_t path, dfp_u32_array *names)
{
    uint32_t depth = set->paths.items[path].depth;

    dfp_resize(names, depth);
    for (; path; path = set->paths.items[path].parent)
        names->items[--depth] = set->paths.items[path].name;
}

char *dfp_runs_path_text(const struct dfp_runs *set, uint32_t path)
{
    dfp_u32_array names = {0};

    dfp_runs_path_names(set, path, &names);
    char *text = dfp_join_path(&set->strings, &names);
    dfp_array_free(&names);
    return text;
}

const char **dfp_runs_short_names(struct dfp_arena *arena, const struct dfp_runs *set)
{
    const char **by_id = dfp_arena_alloc(arena, (size_t)set->strings.entries.len + 1, sizeof *by_id);
    dfp_text_array names = {0};
    dfp_u32_array ids = {0};

    for (uint32_t call = 1; call < set->tree.calls.len; call++) {
        uint32_t id = dfp_runs_function(set, call);
        if (id && !by_id[id]) {
            by_id[id] = *dfp_add(arena, &names, dfp_runs_text(set, id));
            dfp_add(arena, &ids, id);
        }
    }
    const char **shortened = dfp_short_names(arena, names.items, names.len);
    for (uint32_t i = 0; i < ids.len; i++)
        by_id[ids.items[i]] = shortened[i];
    for (uint32_t id = 0; id <= set->strings.entries.len; id++)
        by_id[id] = by_id[id] ?: dfp_runs_text(set, id);
    return by_id;
}
