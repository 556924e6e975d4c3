#include "render/page/parts.h"

#include "profile/code.h"
#include "render/page/packed.h"

#include <string.h>

/* Functions, files and sites (a function at a line) get their ids on the page as they are first used. */
struct dictionary {
    const struct dfp_profile *profile;
    json_t *functions, *files;
    struct dfp_packed sites;
    struct dfp_map function_ids, file_ids, site_ids; /* the id plus one */
};

static json_t *bounded_name(const char *name)
{
    size_t len = strnlen(name, DFP_LONGEST_PAGE_NAME);

    while ((name[len] & 0xc0) == 0x80)
        len--;
    return json_sprintf("%.*s%s", (int)len, name, name[len] ? "…" : "");
}

static uint32_t file_id(struct dictionary *d, uint32_t file)
{
    uint32_t *id = dfp_map_slot(&d->file_ids, file, 0);

    if (!*id) {
        json_array_append_new(d->files, json_string(dfp_text(d->profile, file)));
        *id = (uint32_t)json_array_size(d->files);
    }
    return *id - 1;
}

static json_t *function_json(struct dictionary *d, uint32_t id)
{
    const struct dfp_function *function = &d->profile->functions.items[id];
    const char *name = id ? dfp_text(d->profile, function->name) : DFP_MERGED_NAME;
    const char *label = dfp_function_label(d->profile, id);
    const char *compact = id && strcmp(name, label) != 0 ? label : "";

    return json_pack("[i o o i i i i o b]", id, bounded_name(name), bounded_name(compact),
                     file_id(d, d->profile->modules.items[function->module].path), file_id(d, function->file),
                     function->line, id ? function->flags : DFP_FUNCTION_SYNTHETIC,
                     bounded_name(dfp_text(d->profile, function->aliases)), dfp_is_own_code(d->profile, id));
}

static uint32_t function_id(struct dictionary *d, uint32_t function)
{
    uint32_t *id = dfp_map_slot(&d->function_ids, function, 0);

    if (!*id) {
        json_array_append_new(d->functions, function_json(d, function));
        *id = (uint32_t)json_array_size(d->functions);
    }
    return *id - 1;
}

static uint32_t site_id(struct dictionary *d, uint32_t site)
{
    const struct dfp_frame *frame = &d->profile->frames.items[site];
    uint32_t *id = dfp_map_slot(&d->site_ids, site, 0);

    if (!*id) {
        uint32_t function = function_id(d, frame->function);
        dfp_packed_row(&d->sites, function, file_id(d, frame->file), frame->line,
                       frame->flags & DFP_FRAME_INLINED, (frame->flags & DFP_FRAME_RESTORED) != 0);
        *id = d->sites.rows;
    }
    return *id - 1;
}

static json_t *totals_json(const struct dfp_page_stacks *stacks)
{
    struct dfp_packed table = {.names = {"+series", "+scope", "+node", "weight"}};

    dfp_each (total, &stacks->totals)
        dfp_packed_row(&table, total->series, total->row, total->node, total->weight);
    return dfp_packed_finish(&table);
}

static json_t *merged_note(double share)
{
    return json_sprintf("To keep the page small, call paths with at most %.2g%% of the total are merged "
                        "into " DFP_MERGED_NAME
                        ". Totals are exact, and so is the self figure of each function above that share; an "
                        "inclusive figure leaves out the merged calls.",
                        share * 100);
}

void dfp_page_set_stacks(json_t *json, json_t *thinned, const struct dfp_profile *profile,
                         const struct dfp_page_stacks *stacks)
{
    struct dictionary d = {.profile = profile,
                           .functions = json_array(),
                           .files = json_array(),
                           .sites.names = {"function", "file", "line", "inlined", "restored"}};
    struct dfp_packed nodes = {.names = {"up", "site"}};

    dfp_each (node, &stacks->nodes)
        dfp_packed_row(&nodes, nodes.rows - node->parent, site_id(&d, node->frame));
    json_object_set_new(json, "functions", d.functions);
    json_object_set_new(json, "files", d.files);
    json_object_set_new(json, "sites", dfp_packed_finish(&d.sites));
    json_object_set_new(json, "nodes", dfp_packed_finish(&nodes));
    json_object_set_new(json, "totals", totals_json(stacks));
    if (stacks->merged_share > 0)
        json_object_set_new(thinned, "stacks", merged_note(stacks->merged_share));
    dfp_map_free(&d.function_ids);
    dfp_map_free(&d.file_ids);
    dfp_map_free(&d.site_ids);
}
