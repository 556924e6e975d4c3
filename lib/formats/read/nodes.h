/* Call trees whose nodes come in any order and refer to each other by id: V8's, and Chrome's "stackFrames". A
 * file may hold several, each with ids of its own. */
#pragma once

#include "formats/read/json.h"

struct dfp_node {
    uint32_t parent, frame; /* the frame is 0 until the node is defined */
    uint32_t stack;         /* once it is needed */
    uint32_t id;            /* in `ids` */
};

struct dfp_nodes {
    struct dfp_reader *in;
    DFP_ARRAY(struct dfp_node) rows; /* from 1 */
    struct dfp_interner ids;         /* which may be numbers or text */
    struct dfp_map index;
    dfp_u32_array pending;
};

void dfp_nodes_init(struct dfp_nodes *nodes, struct dfp_reader *in);
void dfp_nodes_deinit(struct dfp_nodes *nodes);

/* The row of an id, whether or not it has been defined yet; 0 when `id` is none. */
uint32_t dfp_nodes_find(struct dfp_nodes *nodes, uint32_t tree, const struct dfp_json *id);
/* `source` links it to others, by "parent" or by "children". */
void dfp_nodes_define(struct dfp_nodes *nodes, uint32_t tree, const struct dfp_json *id,
                      const struct dfp_json *source, struct dfp_function function);
/* Defines a list of V8's ProfileNode objects. */
void dfp_nodes_read_v8(struct dfp_nodes *nodes, uint32_t tree, struct dfp_json_walk list);
/* Once all are defined. It is DFP_BROKEN when the row or a caller never was, or when a caller is its own. */
uint32_t dfp_nodes_stack(struct dfp_nodes *nodes, uint32_t row);
