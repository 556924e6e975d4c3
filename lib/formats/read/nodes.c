#include "formats/read/nodes.h"

void dfp_nodes_init(struct dfp_nodes *nodes, struct dfp_reader *in)
{
    *nodes = (struct dfp_nodes){.in = in};
    dfp_resize(&nodes->rows, 1);
}

void dfp_nodes_deinit(struct dfp_nodes *nodes)
{
    dfp_array_free(&nodes->rows);
    dfp_interner_free(&nodes->ids);
    dfp_map_free(&nodes->index);
    dfp_array_free(&nodes->pending);
}

uint32_t dfp_nodes_find(struct dfp_nodes *nodes, uint32_t tree, const struct dfp_json *id)
{
    if (!dfp_json_is_scalar(id))
        return 0;
    uint32_t key = dfp_intern(&nodes->ids, dfp_json_scalar(id), dfp_json_slice(id).len);
    uint32_t *row = dfp_map_slot(&nodes->index, tree, key);
    return *row = *row ? *row : dfp_push(&nodes->rows, (struct dfp_node){.id = key});
}

void dfp_nodes_define(struct dfp_nodes *nodes, uint32_t tree, const struct dfp_json *id,
                      const struct dfp_json *source, struct dfp_function function)
{
    uint32_t row = dfp_nodes_find(nodes, tree, id),
             parent = dfp_nodes_find(nodes, tree, dfp_json_get(source, "parent"));
    struct dfp_frame frame = {.function = dfp_reader_function(nodes->in, function), .file = function.file};

    if (!row)
        return;
    nodes->rows.items[row].frame = dfp_profile_frame(nodes->in->profile, frame);
    if (parent)
        nodes->rows.items[row].parent = parent;
    for (struct dfp_json_walk children = dfp_json_items(source, "children"); children.left;) {
        uint32_t child = dfp_nodes_find(nodes, tree, dfp_json_next(&children));
        nodes->rows.items[child].parent = child ? row : 0;
    }
}

void dfp_nodes_read_v8(struct dfp_nodes *nodes, uint32_t tree, struct dfp_json_walk list)
{
    while (list.left) {
        const struct dfp_json *node = dfp_json_next(&list), *call = dfp_json_get(node, "callFrame");
        int64_t line_from_0 = dfp_json_index(dfp_json_get(call, "lineNumber"));
        struct dfp_function function = {.name = dfp_json_name(nodes->in, call, "functionName"),
                                        .file = dfp_json_name(nodes->in, call, "url"),
                                        .line = dfp_line_number(dfp_add_saturating(line_from_0, 1))};
        if (!function.name) { /* the line keeps a file's nameless functions apart */
            char *name = dfp_format("(anonymous):%u", function.line);
            function.name = dfp_profile_text(nodes->in->profile, name);
            free(name);
        }
        dfp_nodes_define(nodes, tree, dfp_json_get(node, "id"), node, function);
    }
}

/* Rows on the way up are marked as broken until they get their stacks, which also ends a walk round a cycle.
 */
uint32_t dfp_nodes_stack(struct dfp_nodes *nodes, uint32_t row)
{
    struct dfp_node *rows = nodes->rows.items;

    for (nodes->pending.len = 0; row && !rows[row].stack && rows[row].frame; row = rows[row].parent) {
        rows[row].stack = DFP_BROKEN;
        dfp_push(&nodes->pending, row);
    }
    uint32_t stack = rows[row].stack;
    if (row && (!stack || stack == DFP_BROKEN))
        return dfp_reader_bad_reference(nodes->in, "node %.40s%s",
                                        dfp_interned(&nodes->ids, rows[row].id).text,
                                        stack ? ", which is its own caller" : "");
    while (nodes->pending.len) {
        struct dfp_node *next = &rows[nodes->pending.items[--nodes->pending.len]];
        stack = next->stack = dfp_reader_stack(nodes->in, stack, next->frame);
    }
    return stack ? stack : dfp_reader_no_stack(nodes->in);
}
