/* The heap's sampled blocks, and the processes' resident sizes. */
#include "profile/heap.h"
#include "sql/table.h"

static void fill_heap_blocks(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    static const char *const fates[] = {[DFP_FATE_LIVE] = "live",
                                        [DFP_FATE_FREED] = "freed",
                                        [DFP_FATE_UNKNOWN] = "unknown",
                                        [DFP_FATE_EXECED] = "exec",
                                        [DFP_FATE_EXITED] = "exit"};

    dfp_each (block, &p->blocks) {
        const struct dfp_sample *sample = &block->sample;
        DFP_SQL_ROW(out, sql_amount(sample->time_ns),
                    sql_if(block->fate != DFP_FATE_LIVE, sql_amount(block->end_ns)),
                    sql_string(fates[block->fate]), sql_amount(block->size), sql_integer(sample->weight),
                    sql_id(out, sample->thread), sql_stack_id(out, sample->stack),
                    sql_id(out, p->frames.items[p->stacks.items[sample->stack].frame].function),
                    sql_id(out, sample->scope), sql_id(out, p->scopes.items[sample->scope].operation),
                    sql_label(p, sample->labels, "source"),
                    sql_boolean(dfp_block_counts(p, block, DFP_WEIGHT_ALLOCATED)),
                    sql_boolean(dfp_block_counts(p, block, DFP_WEIGHT_LIVE)),
                    sql_boolean(dfp_block_counts(p, block, DFP_WEIGHT_PEAK)));
    }
}

const struct dfp_sql_table dfp_sql_heap_blocks = {
    "heap_blocks",
    "time_ns BIGINT, end_ns BIGINT, fate TEXT, size BIGINT, weight BIGINT, thread_id BIGINT, stack_id "
    "BIGINT, "
    "function_id BIGINT, scope_id BIGINT, operation_id BIGINT, source TEXT, allocated BOOLEAN, live BOOLEAN, "
    "peak BOOLEAN",
    NULL, fill_heap_blocks};

static void fill_resident_sizes(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (row, &p->resident)
        DFP_SQL_ROW(out, sql_id(out, row->process), sql_amount(row->time_ns), sql_amount(row->bytes),
                    sql_amount(row->file_bytes));
}

const struct dfp_sql_table dfp_sql_resident_sizes = {
    "resident_sizes", "process_id BIGINT, time_ns BIGINT, bytes BIGINT, file_bytes BIGINT", NULL,
    fill_resident_sizes};
