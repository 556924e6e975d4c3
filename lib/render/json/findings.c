#include "render/json/findings.h"

static json_t *part_json(const struct dfp_phrase *part)
{
    json_t *json = json_pack("{so}", "text", dfp_json_repaired(part->text));

    if (part->link == DFP_LINK_SECTION)
        dfp_json_set(json, "section", json_string(part->section));
    else if (part->link == DFP_LINK_CALL)
        json_object_update_new(json,
                               json_pack("{ss sI}", "call", part->text, "instance", (json_int_t)part->id));
    else if (part->link)
        dfp_json_set(json, part->link == DFP_LINK_SCOPE ? "scope" : "function", json_integer(part->id));
    if (part->weight)
        dfp_json_set(json, "weight", json_string(part->weight));
    return json;
}

json_t *dfp_json_parts(const struct dfp_finding *finding)
{
    return dfp_json_list(part, &finding->parts, part_json(part));
}

json_t *dfp_json_finding(const struct dfp_finding *finding)
{
    if (!finding)
        return json_null();
    return json_pack("{ss ss so ss?}", "kind", finding->kind, "severity",
                     finding->severity == DFP_WARNING ? "warning" : "note", "parts", dfp_json_parts(finding),
                     "remedy", finding->remedy);
}

json_t *dfp_json_findings(const struct dfp_findings *findings)
{
    return dfp_json_list(finding, findings, dfp_json_finding(finding));
}
