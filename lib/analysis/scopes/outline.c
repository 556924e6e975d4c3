/* Scope rows are chosen first, and functions fill the room that is left. Only the function trees of rows that
 * show are kept, so memory does not grow with the number of scope paths. */
#include "analysis/scopes/outline.h"

#include "analysis/calls/folded_count.h"
#include "analysis/calls/names.h"
#include "analysis/calls/restored.h"
#include "analysis/heap/rows.h"
#include "base/memory.h"
#include "base/sort.h"
#include "profile/select.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static const double MINOR_SHARE = 0.02;

/* Entry 0 is the opened row, and parents come first. */
struct entry {
    int64_t self, inclusive; /* of a function */
    double priority;         /* its share, or a descendant's when that is larger */
    struct dfp_value sort_key;
    struct dfp_place place;
    uint32_t parent, level;
    uint32_t node;   /* in the tree being added */
    uint32_t folded; /* callers that it stands for */
    uint32_t hidden; /* children that do not show */
    bool shown, has_sort_key;
};

/* The functions of one scope's own samples. */
struct functions {
    dfp_tree tree;
    struct dfp_groups children;
    bool *wanted; /* by node: it or a callee matches the filter */
};

struct outline {
    struct dfp_arena *arena;
    const struct dfp_rollup *rollup;
    struct dfp_calls *calls;
    const struct dfp_outline_options *options;
    bool *matching_functions, *wanted_rows, *wanted_own; /* NULL without a filter */
    bool *restored;                                      /* by call */
    struct dfp_heap_rows heap;
    DFP_ARRAY(struct entry) entries;
    struct dfp_folded_counter counter;
    uint64_t deepest, room, count;
};

struct dfp_short_text dfp_place_id(struct dfp_place place)
{
    struct dfp_short_text id;

    if (place.in_functions)
        snprintf(id.text, sizeof id.text, "function:%u:%u", place.row, place.call);
    else
        snprintf(id.text, sizeof id.text, "semantic:%u", place.row);
    return id;
}

/* ---- The filter ---- */

static bool matches(const struct outline *o, const char *name)
{
    return strcasestr(name, o->options->filter) || dfp_name_matches(name, o->options->filter);
}

/* The stacks that hold a matching function. */
static bool *match_stacks(const struct outline *o)
{
    const struct dfp_profile *p = o->rollup->profile;
    bool *stacks = dfp_alloc(p->stacks.len, sizeof *stacks);

    for (uint32_t i = 1; i < p->stacks.len; i++)
        stacks[i] = stacks[p->stacks.items[i].parent] || o->matching_functions[dfp_leaf_function(p, i)];
    stacks[0] = o->matching_functions[0];
    return stacks;
}

static void apply_filter(struct outline *o)
{
    const struct dfp_rollup *s = o->rollup;

    o->matching_functions = dfp_alloc(s->profile->functions.len, sizeof(bool));
    o->wanted_rows = dfp_alloc(s->rows.len, sizeof(bool));
    o->wanted_own = dfp_alloc(s->rows.len, sizeof(bool));
    for (uint32_t i = 0; i < s->profile->functions.len; i++)
        o->matching_functions[i] = matches(o, dfp_function_name(s->profile, i));
    bool *stacks = match_stacks(o);
    for (uint32_t i = 0; s->weight && i < s->weight->samples.len; i++)
        o->wanted_own[dfp_sample_row(s, &s->weight->samples.items[i])] |=
            stacks[s->weight->samples.items[i].stack];
    for (uint32_t i = s->rows.len - 1; i > 0; i--) {
        o->wanted_rows[i] |= o->wanted_own[i] || (s->rows.items[i].present && matches(o, dfp_row_name(s, i)));
        o->wanted_rows[s->rows.items[i].parent] |= o->wanted_rows[i];
    }
    free(stacks);
}

/* ---- Candidates ---- */

static bool holds_functions(const struct outline *o, struct dfp_place place)
{
    return place.in_functions || !o->rollup->rows.items[place.row].has_phases;
}

/* Past the deepest level it only counts as hidden. */
static void add_child(struct outline *o, uint32_t parent, struct entry child)
{
    child.parent = parent;
    child.level = o->entries.items[parent].level + 1;
    o->entries.items[parent].hidden++;
    if (child.level <= o->deepest)
        dfp_push(&o->entries, child);
}

static void add_scope(struct outline *o, uint32_t parent, struct dfp_place place)
{
    const struct dfp_row *row = &o->rollup->rows.items[place.row], *whole = &o->rollup->rows.items[0];
    double time = dfp_share(place.in_functions ? row->own_ns : row->total_ns, whole->total_ns);
    double weight = dfp_share(place.in_functions ? row->self : row->inclusive, whole->inclusive);

    add_child(o, parent,
              (struct entry){.place = place,
                             .priority = fmax(dfp_ranks_by_weight(o->rollup) ? 0 : time, fabs(weight))});
}

static void add_scopes(struct outline *o)
{
    const struct dfp_rollup *s = o->rollup;

    for (uint32_t i = 0; i < o->entries.len; i++) {
        uint32_t id = o->entries.items[i].place.row;
        if (holds_functions(o, o->entries.items[i].place))
            continue;
        dfp_each_member (row, &s->subrows, id)
            if (*row && s->rows.items[*row].present && (!o->wanted_rows || o->wanted_rows[*row]))
                add_scope(o, i, (struct dfp_place){.row = *row});
        if (s->rows.items[id].calls && (!o->wanted_own || o->wanted_own[id]))
            add_scope(o, i, (struct dfp_place){.row = id, .in_functions = true});
    }
}

static uint32_t function_at(const struct outline *o, const struct functions *f, uint32_t node)
{
    return o->calls->tree.calls.items[f->tree.items[node].key].key;
}

static struct functions load_functions(const struct outline *o, uint32_t row)
{
    struct functions f = {0};
    dfp_sample_array stacks = dfp_row_stacks(o->rollup, row);

    dfp_tree_begin(&f.tree);
    dfp_each (sample, &stacks)
        if (sample->weight)
            dfp_tree_add(&f.tree, o->calls, sample);
    dfp_tree_end(&f.tree, o->calls);
    dfp_array_free(&stacks);
    f.children = dfp_group_by(&f.tree, parent, f.tree.len);
    f.wanted = dfp_alloc(f.tree.len, sizeof *f.wanted);
    for (uint32_t i = f.tree.len - 1; i > 0; i--) {
        f.wanted[i] |= !o->matching_functions || o->matching_functions[function_at(o, &f, i)];
        f.wanted[f.tree.items[i].parent] |= f.wanted[i];
    }
    return f;
}

static void functions_free(struct functions *f)
{
    dfp_array_free(&f->tree);
    dfp_groups_free(&f->children);
    free(f->wanted);
}

/* The tree's length when the call is not in it. */
static uint32_t find_node(const struct functions *f, uint32_t call)
{
    uint32_t node = 0;

    while (node < f->tree.len && f->tree.items[node].key != call)
        node++;
    return node;
}

/* That a stack was cut must stay in sight. */
static bool is_cut_root(const struct outline *o, const struct functions *f, uint32_t node)
{
    return !f->tree.items[node].parent &&
           !strcmp(dfp_function_name(o->rollup->profile, function_at(o, f, node)), DFP_TRUNCATED_NAME);
}

/* The one callee that a node folds into, or 0: it only passes its samples on, or leads to a filter's match.
 */
static uint32_t folds_into(const struct outline *o, const struct functions *f, uint32_t node)
{
    uint32_t callee = 0, callees = 0;
    bool stays = o->matching_functions ? o->matching_functions[function_at(o, f, node)]
                                       : f->tree.items[node].self != 0;

    if (!node || stays || o->options->all_frames || is_cut_root(o, f, node))
        return 0;
    dfp_each_member (child, &f->children, node) {
        callee = f->wanted[*child] ? *child : callee;
        callees += f->wanted[*child];
    }
    return callees == 1 ? callee : 0;
}

/* Weight counts for less with each level, so that one deep chain does not take all the room. */
static void add_callees(struct outline *o, const struct functions *f, uint32_t holder, uint32_t parent)
{
    double levels = o->entries.items[parent].level - o->entries.items[holder].level + 1;
    uint32_t caller = o->entries.items[parent].node, row = o->entries.items[parent].place.row;

    dfp_each_member (child, &f->children, caller) {
        uint32_t node = *child, folded = 0;
        if (!node || !f->wanted[node])
            continue;
        for (uint32_t callee; (callee = folds_into(o, f, node)); folded++)
            node = callee;
        const struct dfp_call *sums = &f->tree.items[node];
        add_child(o, parent,
                  (struct entry){.self = sums->self,
                                 .inclusive = sums->total,
                                 .priority =
                                     o->matching_functions && !o->matching_functions[function_at(o, f, node)]
                                         ? 0
                                         : fabs((double)sums->total) / levels,
                                 .place = {row, sums->key, true},
                                 .node = node,
                                 .folded = folded});
    }
}

/* Counts the functions under an entry without making their tree. False when it takes the tree. */
static bool count_functions(struct outline *o, struct entry *entry)
{
    struct dfp_folded_count count;

    if (entry->place.call || o->options->filter || o->options->all_frames || o->deepest < UINT32_MAX)
        return false;
    dfp_sample_array stacks = dfp_row_stacks(o->rollup, entry->place.row);
    bool counted = dfp_count_folded(&o->counter, stacks.items, stacks.len, &count);
    dfp_array_free(&stacks);
    if (counted) {
        entry->hidden += count.roots;
        o->count += count.rows;
    }
    return counted;
}

/* Counts the functions under an entry, and keeps them if they may show. False when its call has no samples.
 */
static bool add_functions(struct outline *o, uint32_t holder)
{
    struct entry *entry = &o->entries.items[holder];
    bool keep = entry->shown && o->room;

    if (!keep && count_functions(o, entry))
        return true;
    struct functions f = load_functions(o, entry->place.row);
    uint32_t first = o->entries.len;
    bool found = (entry->node = find_node(&f, entry->place.call)) < f.tree.len;

    if (found) {
        entry->self = f.tree.items[entry->node].self;
        entry->inclusive = f.tree.items[entry->node].total;
        add_callees(o, &f, holder, holder);
    }
    for (uint32_t i = first; i < o->entries.len; i++)
        add_callees(o, &f, holder, i);
    o->count += o->entries.len - first;
    o->entries.len = keep ? o->entries.len : first;
    functions_free(&f);
    return found;
}

/* ---- Rows ---- */

static struct dfp_outline_row make_row(struct dfp_arena *arena, const struct outline *o,
                                       const struct entry *entry)
{
    const struct dfp_rollup *s = o->rollup;
    bool opened = entry == o->entries.items, at_root = dfp_is_root(o->options->opened);
    struct dfp_outline_row row = {.place = entry->place,
                                  .parent = o->entries.items[entry->parent].place,
                                  .has_parent = !opened && !(at_root && !entry->parent),
                                  .depth = entry->level - at_root,
                                  .folded = entry->folded,
                                  .hidden_children = entry->hidden};

    if (!entry->place.in_functions) {
        row.figures = dfp_scope_figures(arena, s, entry->place.row, opened);
    } else if (!entry->place.call) {
        row.figures = dfp_own_figures(arena, s, entry->place.row);
    } else {
        row.function = o->calls->tree.calls.items[entry->place.call].key;
        row.figures = dfp_blank_figures(
            DFP_ROW_FUNCTION,
            (o->options->full_names ? dfp_function_name : dfp_function_label)(s->profile, row.function));
        row.figures.module = dfp_module_label(s->profile, s->profile->functions.items[row.function].module);
        if (o->restored[entry->place.call])
            dfp_add(arena, &row.figures.remarks, DFP_RESTORED_REMARK);
        row.figures.self = entry->self;
        row.figures.inclusive = entry->inclusive;
    }
    dfp_set_row_heap(&row.figures, &o->heap, entry->place.row, entry->place.call);
    row.figures.inclusive_share =
        dfp_ratio((double)row.figures.inclusive, (double)s->rows.items[0].inclusive);
    return row;
}

/* ---- Order and choice ---- */

/* Whether the order is by duration or by inclusive weight. Either puts functions in order of weight. */
static bool by_size(const struct outline *o)
{
    return o->options->sort.order == DFP_ORDER_BY_SIZE;
}

/* Building a row only to sort it is slow, so the default orders do without. */
static void set_sort_key(const struct outline *o, struct entry *entry)
{
    const struct dfp_row *row = &o->rollup->rows.items[entry->place.row];

    if (entry->has_sort_key)
        return;
    entry->has_sort_key = true;
    if (by_size(o)) {
        entry->sort_key = (struct dfp_value){
            .known = o->options->sort.unit == DFP_COLUMN_TIME && !entry->place.call && dfp_row_timed(row),
            .number = (double)(entry->place.in_functions ? row->own_ns : row->total_ns)};
        return;
    }
    struct dfp_arena scratch = {0};
    struct dfp_outline_row whole = make_row(&scratch, o, entry);
    entry->sort_key = dfp_column_value(&o->options->sort, &whole.figures); /* its text is the profile's */
    dfp_arena_free(&scratch);
}

static int64_t weight_of(const struct outline *o, const struct entry *entry)
{
    const struct dfp_row *row = &o->rollup->rows.items[entry->place.row];
    return entry->place.call ? entry->inclusive : entry->place.in_functions ? row->self : row->inclusive;
}

/* Rows that lack the figure come last, the heaviest first. */
static int compare_keys(const struct outline *o, const struct entry *x, const struct entry *y)
{
    if (x->sort_key.known != y->sort_key.known)
        return x->sort_key.known ? -1 : 1;
    if (!x->sort_key.known)
        return DFP_ORDER(weight_of(o, y), weight_of(o, x));
    int order = x->sort_key.text ? strcmp(x->sort_key.text, y->sort_key.text)
                                 : DFP_ORDER(x->sort_key.number, y->sort_key.number);
    return o->options->sort.order == DFP_ORDER_ASCENDING ? order : -order;
}

static int in_order(const void *a, const void *b, void *outline)
{
    const struct outline *o = outline;
    const struct entry *x = &o->entries.items[*(const uint32_t *)a],
                       *y = &o->entries.items[*(const uint32_t *)b];
    int order = compare_keys(o, x, y);

    return order                          ? order
           : x->place.row != y->place.row ? DFP_ORDER(x->place.row, y->place.row)
                                          : DFP_ORDER(x->place.call, y->place.call);
}

/* The top level is filled in order, unless that is the order of weight anyway. */
static bool goes_first(const struct outline *o, const struct entry *entry)
{
    return !entry->parent && !(entry->place.call && by_size(o));
}

static int by_claim(const void *a, const void *b, void *outline)
{
    const struct outline *o = outline;
    const struct entry *x = &o->entries.items[*(const uint32_t *)a],
                       *y = &o->entries.items[*(const uint32_t *)b];

    if (goes_first(o, x) || goes_first(o, y))
        return goes_first(o, x) && goes_first(o, y) ? in_order(a, b, outline) : goes_first(o, x) ? -1 : 1;
    return x->priority != y->priority ? DFP_ORDER(y->priority, x->priority) : DFP_ORDER(x, y);
}

/* Marked scopes never are: their time is exact, however few their samples. */
static bool is_minor(const struct outline *o, const struct entry *entry)
{
    const struct dfp_outline_options *options = o->options;

    return options->brief && dfp_is_root(options->opened) && !options->filter && by_size(o) &&
           (entry->place.call || dfp_ranks_by_weight(o->rollup)) &&
           fabs((double)weight_of(o, entry)) < MINOR_SHARE * fabs((double)o->rollup->rows.items[0].inclusive);
}

/* Shows up to `most` more of the entries from `first` to `end`. */
static void choose(struct outline *o, uint32_t first, uint32_t end, uint64_t most)
{
    dfp_u32_array ids = {0};

    for (uint32_t i = end; i-- > first;) {
        struct entry *entry = &o->entries.items[i], *parent = &o->entries.items[entry->parent];
        parent->priority = fmax(parent->priority, entry->priority);
        if (!entry->parent)
            set_sort_key(o, entry);
        if (!entry->shown && !is_minor(o, entry))
            dfp_push(&ids, i);
    }
    if (ids.len > most)
        dfp_sort_first(ids.items, ids.len, sizeof *ids.items, most, by_claim, o);
    for (uint32_t i = 0; i < ids.len && i < most; i++, o->room--) {
        struct entry *entry = &o->entries.items[ids.items[i]];
        entry->shown = true;
        o->entries.items[entry->parent].hidden--;
    }
    dfp_array_free(&ids);
}

struct shown_entry {
    uint32_t id, parent;
};

static void list_rows(struct dfp_outline *result, struct outline *o)
{
    DFP_ARRAY(struct shown_entry) shown = {0};
    dfp_u32_array pending = {0};

    for (uint32_t i = 1; i < o->entries.len; i++) {
        if (o->entries.items[i].shown) {
            set_sort_key(o, &o->entries.items[i]);
            dfp_push(&shown, (struct shown_entry){i, o->entries.items[i].parent});
        }
    }
    if (shown.len)
        qsort_r(shown.items, shown.len, sizeof *shown.items, in_order, o);
    struct dfp_groups children = dfp_group_by(&shown, parent, o->entries.len);
    for (dfp_push(&pending, 0); pending.len;) {
        uint32_t id = pending.items[--pending.len];
        if (id || result->has_opened)
            dfp_add(o->arena, &result->rows, make_row(o->arena, o, &o->entries.items[id]));
        for (uint32_t i = children.starts[id + 1]; i > children.starts[id]; i--)
            dfp_push(&pending, shown.items[children.members[i - 1]].id);
    }
    dfp_groups_free(&children);
    dfp_array_free(&pending);
    dfp_array_free(&shown);
}

/* False when the opened place is not in the profile. */
static bool gather(struct outline *o)
{
    struct dfp_place opened = o->options->opened;
    const struct dfp_rollup *s = o->rollup;
    bool found = opened.row < s->rows.len && (!opened.row || s->rows.items[opened.row].present);

    if (!found)
        return false;
    if (o->options->filter)
        apply_filter(o);
    dfp_push(&o->entries, (struct entry){.place = opened, .shown = true});
    add_scopes(o);
    uint32_t scopes = o->entries.len;
    o->count = scopes - 1;
    /* Under a filter, half the room waits for the functions that match. */
    choose(o, 1, scopes, o->options->filter ? o->room - o->room / 2 : o->room);
    for (uint32_t i = 0; i < scopes; i++)
        if (holds_functions(o, o->entries.items[i].place))
            found &= add_functions(o, i);
    choose(o, scopes, o->entries.len, o->room);
    choose(o, 1, scopes, o->room);
    return found;
}

int dfp_make_outline(struct dfp_outline *outline, struct dfp_arena *arena, const struct dfp_rollup *s,
                     struct dfp_calls *calls, const struct dfp_outline_options *options,
                     struct dfp_error *err)
{
    bool at_root = dfp_is_root(options->opened);
    struct outline o = {.arena = arena,
                        .rollup = s,
                        .calls = calls,
                        .options = options,
                        .restored = dfp_restored_calls(calls, s->profile),
                        .heap = dfp_heap_rows_of(arena, s, calls),
                        .deepest = DFP_MIN(options->depth, UINT32_MAX) + at_root,
                        .room = options->limit ? options->limit : UINT64_MAX};
    int rc = 0;

    dfp_folded_counter_init(&o.counter, calls, s->profile);
    if (gather(&o)) {
        *outline = (struct dfp_outline){.options = *options, .has_opened = !at_root, .of = (int64_t)o.count};
        list_rows(outline, &o);
        outline->shown = outline->rows.len - outline->has_opened;
    } else {
        rc = dfp_fail(err, -ENOENT, "take an id from the first column of a view", "there is no row %s%s",
                      dfp_place_id(options->opened).text, s->profile->narrowed ? " in what is selected" : "");
    }
    dfp_array_free(&o.entries);
    dfp_folded_counter_deinit(&o.counter);
    free(o.matching_functions);
    dfp_heap_rows_deinit(&o.heap);
    free(o.restored);
    free(o.wanted_rows);
    free(o.wanted_own);
    return rc;
}

struct dfp_place dfp_place_above(const struct dfp_rollup *s, struct dfp_calls *calls,
                                 const struct dfp_outline_options *options)
{
    struct dfp_place place = options->opened;
    const struct outline o = {.rollup = s, .calls = calls, .options = options};

    if (!place.call)
        return (struct dfp_place){.row = place.in_functions ? place.row : s->rows.items[place.row].parent};
    struct functions f = load_functions(&o, place.row);
    uint32_t node = f.tree.items[find_node(&f, place.call)].parent;
    while (folds_into(&o, &f, node))
        node = f.tree.items[node].parent;
    place.call = f.tree.items[node].key;
    place.in_functions = place.call || s->rows.items[place.row].has_phases;
    functions_free(&f);
    return place;
}
