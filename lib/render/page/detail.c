#include "render/page/detail.h"

#include "base/clock.h"
#include "render/json/values.h"
#include "render/page/packed.h"
#include "render/page/parts.h"

/* By thread; empty when no process has a rank. */
static json_t *ranks_json(const struct dfp_profile *profile)
{
    json_t *ranks = json_array();
    bool any = false;

    dfp_each_row (process, &profile->processes)
        any |= process->rank >= 0;
    for (uint32_t i = 0; any && i < profile->threads.len; i++) {
        uint32_t process = profile->threads.items[i].process;
        json_array_append_new(ranks,
                              dfp_json_measured(process ? profile->processes.items[process].rank : -1));
    }
    return ranks;
}

static json_t *memory_json(const struct dfp_page_detail *detail)
{
    struct dfp_packed table = {.names = {"+time_us", "+heap", "+resident", "+other"}};

    if (!detail->memory.len)
        return json_null();
    dfp_each (point, &detail->memory)
        dfp_packed_row(&table, point->time_ns / (int64_t)DFP_US, point->heap_bytes, point->resident_bytes,
                       point->other_bytes);
    return json_pack("{so ss? sI}", "table", dfp_packed_finish(&table), "explained", detail->explained,
                     "coarsest_bytes", detail->coarsest_bytes);
}

json_t *dfp_page_detail_json(const struct dfp_model *model, const struct dfp_page_detail *detail)
{
    const struct dfp_profile *profile = model->rollup.profile;
    json_t *thinned = json_object();
    json_t *json = json_pack("{sI so}", "path_count", (json_int_t)profile->paths.len, "graphs",
                             dfp_page_layouts_json(&detail->graphs));

    dfp_page_set_stacks(json, thinned, profile, &detail->stacks);
    dfp_page_set_calls(json, thinned, model, detail);
    dfp_page_set_samples(json, model, detail);
    json_object_set_new(json, "ranks", ranks_json(profile));
    json_object_set_new(json, "memory", memory_json(detail));
    json_object_set_new(json, "thinned", thinned);
    return json;
}
