#include "render/json/findings.h"

static json_t *part_json(const struct dfp_phrase *part)
{
    json_t *json = json_pack("{so}", "text", dfp_json_repaired(part->text));

    if (part->link == DFP_LINK_SECTION)
        dfp_json_set(json, "section", json_string(part->section));
    else if (part->link)
        dfp_json_set(json, part->link == DFP_LINK_SCOPE ? "scope" : "function", json_integer(part->id));
    return json;
}

json_t *dfp_json_finding(const struct dfp_finding *finding)
{
    if (!finding)
        return json_null();
    return json_pack("{ss ss so ss?}", "kind", finding->kind, "severity",
                     finding->severity == DFP_WARNING ? "warning" : "note", "parts",
                     dfp_json_list(part, &finding->parts, part_json(part)), "remedy", finding->remedy);
}

json_t *dfp_json_findings(const struct dfp_findings *findings)
{
    return dfp_json_list(finding, findings, dfp_json_finding(finding));
}
