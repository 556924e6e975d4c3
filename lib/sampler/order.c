#include "sampler/order.h"

#include "base/memory.h"

void dfp_order_add(struct dfp_order *order, struct dfp_feed *feed)
{
    struct dfp_turn turn = {feed->drain(feed, 0), feed};

    if (turn.time_ns == DFP_NEVER)
        return;
    uint32_t at = dfp_push(&order->heap, turn);
    for (; at && order->heap.items[(at - 1) / 2].time_ns > turn.time_ns; at = (at - 1) / 2)
        order->heap.items[at] = order->heap.items[(at - 1) / 2];
    order->heap.items[at] = turn;
}

static void sink_first(struct dfp_order *order)
{
    struct dfp_turn *heap = order->heap.items, turn = heap[0];
    uint32_t at = 0;

    for (uint32_t child = 1; child < order->heap.len; at = child, child = 2 * at + 1) {
        child += child + 1 < order->heap.len && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[child].time_ns >= turn.time_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = turn;
}

void dfp_order_run(struct dfp_order *order, uint64_t horizon_ns)
{
    struct dfp_turn *heap = order->heap.items;

    while (order->heap.len && heap[0].time_ns <= horizon_ns) {
        uint64_t until_ns = horizon_ns;
        for (uint32_t child = 1; child < DFP_MIN(order->heap.len, 3); child++)
            until_ns = DFP_MIN(until_ns, heap[child].time_ns);
        heap[0].time_ns = heap[0].feed->drain(heap[0].feed, until_ns);
        sink_first(order);
    }
    order->heap.len = 0;
}
