#include "analysis/report/detail.h"

#include "analysis/findings/heap.h"
#include "base/memory.h"
#include "profile/series.h"

enum { MEMORY_POINTS = 4000 };

/* 0 when the labels do not say what was waited for. */
static uint32_t wait_frame(struct dfp_profile *profile, const struct dfp_sample *wait)
{
    const struct dfp_label *kind = dfp_profile_find_label(profile, wait->labels, "kind");
    const struct dfp_label *syscall = dfp_profile_find_label(profile, wait->labels, "syscall");

    if (!kind || !syscall)
        return 0;
    char *name = dfp_format("[%s: %s]", dfp_kind_label(dfp_text(profile, kind->text), dfp_category_of(wait)),
                            dfp_text(profile, syscall->text));
    uint32_t frame = dfp_profile_synthetic_frame(profile, name);
    free(name);
    return frame;
}

/* Ends each wait's stack with a frame such as "[file: fsync]", so that every view of stacks shows the cause.
 */
static void name_waits(struct dfp_profile *profile)
{
    if (!dfp_series_of(profile, DFP_WEIGHT_BLOCKED))
        return;
    uint32_t(*frames)[DFP_CATEGORIES] = dfp_alloc(profile->labels.len, sizeof *frames); /* plus one */
    dfp_each (series, &profile->series) {
        for (uint32_t i = 0; series->flags & DFP_SERIES_INTERVAL && i < series->samples.len; i++) {
            struct dfp_sample *wait = &series->samples.items[i];
            uint32_t *frame = &frames[wait->labels][dfp_category_of(wait)];
            *frame = *frame ? *frame : wait_frame(profile, wait) + 1;
            if (*frame > 1)
                wait->stack = dfp_profile_stack(profile, wait->stack, *frame - 1);
        }
    }
    free(frames);
}

void dfp_page_add_wait_weights(struct dfp_profile *profile)
{
    const struct dfp_series *blocked = dfp_series_of(profile, DFP_WEIGHT_BLOCKED);

    if (!blocked)
        return;
    uint32_t whole = (uint32_t)(blocked - profile->series.items),
             copy = dfp_add_series_without_idle(profile, whole);
    if (copy != whole)
        profile->series.items[copy].name = dfp_profile_text(profile, "blocked, not idle");
    if (profile->holders.len > 1)
        dfp_add_wait_weight(profile, DFP_WEIGHT_HOLDING);
}

static void add_memory(struct dfp_page_detail *detail, const struct dfp_header *header)
{
    detail->memory = dfp_memory_over_time(&detail->arena, header->profile, MEMORY_POINTS);
    detail->explained = dfp_resident_sentence(&detail->arena, header->heap);
    dfp_each (block, &header->profile->blocks)
        detail->coarsest_bytes = DFP_MAX(detail->coarsest_bytes, block->sample.weight - (int64_t)block->size);
}

void dfp_page_detail_init(struct dfp_page_detail *detail, struct dfp_profile *profile,
                          const struct dfp_model *model)
{
    *detail = (struct dfp_page_detail){.graphs = dfp_page_graphs_make(model)};
    dfp_page_timeline_init(&detail->timeline, model);
    detail->facts = dfp_page_facts_of(&detail->arena, model, &detail->timeline);
    if (model->header->heap)
        add_memory(detail, model->header);
    name_waits(profile);
    dfp_page_stacks_init(&detail->stacks, model);
}

void dfp_page_detail_deinit(struct dfp_page_detail *detail)
{
    dfp_arena_free(&detail->arena);
    dfp_page_graphs_free(&detail->graphs);
    dfp_page_timeline_deinit(&detail->timeline);
    dfp_page_stacks_deinit(&detail->stacks);
}
