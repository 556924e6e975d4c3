#include "render/text/heap.h"

#include "base/memory.h"

void dfp_columns_of_heap(struct dfp_table *table)
{
    static const char *const headings[] = {"Allocated", "Live", "At the peak"};

    for (size_t i = 0; i < DFP_COUNT(headings); i++) {
        dfp_table_column(table, headings[i], DFP_RIGHT);
        dfp_column_of_margins(table);
    }
}

void dfp_cells_of_heap(struct dfp_table *table, const struct dfp_heap_use *use)
{
    const struct dfp_estimate estimates[] = {use->allocated, use->live, use->peak};

    for (size_t i = 0; i < DFP_COUNT(estimates); i++) {
        dfp_cell_amount(table, estimates[i].bytes, DFP_UNIT_BYTES);
        dfp_cell_margin(table, estimates[i].bytes, dfp_margin_of(estimates[i]));
    }
}

void dfp_print_margin_note(FILE *out, const struct dfp_header *header)
{
    const struct dfp_profile *p = header->profile;
    enum dfp_weight_id weight = dfp_heap_weight_of(p, dfp_weight_series(p));

    if (weight == DFP_WEIGHT_COUNT)
        return;
    if (weight != DFP_WEIGHT_ALLOCATED)
        dfp_print_styled(
            out, DFP_DIM, "%s after %s. ", weight == DFP_WEIGHT_PEAK ? "Held" : "Not freed",
            dfp_time_text(weight == DFP_WEIGHT_PEAK ? header->heap->peak_ns : (int64_t)p->capture.to_ns)
                .text);
    dfp_print_styled(out, DFP_DIM,
                     "A margin holds 19 times in 20; \"" DFP_ROUGH_MARK "\" means too few samples to rank.");
    fputc('\n', out);
}

static void print_resident(struct dfp_facts *facts, const struct dfp_memory_point *most)
{
    if (most->resident_bytes < 0)
        return;
    dfp_add_fact(facts, "%s at most (after %s)", dfp_size_text((uint64_t)most->resident_bytes).text,
                 dfp_time_text(most->time_ns).text);
    dfp_add_fact(facts, "%s of it files and shared memory", dfp_size_text((uint64_t)most->file_bytes).text);
    if (most->other_bytes >= 0)
        dfp_add_fact(facts, "%s neither that nor heap", dfp_size_text((uint64_t)most->other_bytes).text);
    dfp_print_facts(facts, "Resident");
}

void dfp_print_heap_facts(struct dfp_facts *facts, const struct dfp_header *header)
{
    const struct dfp_heap_totals *heap = header->heap;
    const struct dfp_capture *capture = &header->profile->capture;

    if (!heap)
        return;
    dfp_add_fact(facts, "%s allocated", dfp_estimate_text(heap->use.allocated).text);
    dfp_add_fact(facts, "%s at the peak (after %s)", dfp_estimate_text(heap->use.peak).text,
                 dfp_time_text(heap->peak_ns).text);
    dfp_add_fact(facts, "%s live at the end", dfp_estimate_text(heap->use.live).text);
    if (heap->exited.bytes && header->totals.processes > 1)
        dfp_add_fact(facts, "%s of that left by processes as they exited",
                     dfp_estimate_text(heap->exited).text);
    if (heap->unknown.bytes)
        dfp_add_fact(facts, "%s of unknown fate", dfp_estimate_text(heap->unknown).text);
    dfp_print_facts(facts, "Heap");
    dfp_add_fact(facts, "%s", dfp_count_text(heap->use.allocated.samples).text);
    dfp_add_fact(facts, "one about every %s", dfp_size_text(capture->heap_sample_bytes).text);
    if (capture->stats[DFP_STAT_LOST_HEAP_SAMPLES] >= 0)
        dfp_add_fact(facts, "%s lost", dfp_count_text(capture->stats[DFP_STAT_LOST_HEAP_SAMPLES]).text);
    dfp_print_facts(facts, "Heap samples");
    print_resident(facts, &heap->most_resident);
}
