#include "render/page/detail.h"

#include "render/page/parts.h"

json_t *dfp_page_detail_json(const struct dfp_model *model, const struct dfp_page_detail *detail)
{
    const struct dfp_profile *profile = model->rollup.profile;
    json_t *thinned = json_object();
    json_t *json = json_pack("{sI so}", "path_count", (json_int_t)profile->paths.len, "graphs",
                             dfp_page_layouts_json(&detail->graphs));

    dfp_page_set_stacks(json, thinned, profile, &detail->stacks);
    dfp_page_set_timeline(json, thinned, model, detail);
    json_object_set_new(json, "thinned", thinned);
    return json;
}
