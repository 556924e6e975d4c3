#include "collector/probes/sites.h"

#include "base/memory.h"
#include "base/text.h"
#include "probes/debug_data.h"
#include "probes/exits.h"
#include "probes/functions.h"
#include "probes/text_trap.h"

/* More are found as calls are made from them. */
enum { FORESEEN_RETURN_SITES = 32 };

void dfp_sites_deinit(struct dfp_sites *sites)
{
    dfp_each (site, &sites->all) {
        dfp_array_free(&(*site)->tags);
        free(*site);
    }
    dfp_each (file, &sites->files) {
        if (!*file)
            continue;
        dfp_code_file_deinit(&(*file)->code);
        dfp_array_free(&(*file)->sites);
        free(*file);
    }
    dfp_array_free(&sites->all);
    dfp_array_free(&sites->files);
    dfp_map_free(&sites->by_location);
}

struct dfp_probe_site *dfp_site_at(const struct dfp_sites *sites, struct dfp_location location)
{
    uint32_t place =
        location.binary ? dfp_map_get(&sites->by_location, location.binary->id, location.address) : 0;

    return place ? sites->all.items[place - 1] : NULL;
}

static struct dfp_probe_site *need_site(struct dfp_sites *sites, struct dfp_probed_file *file,
                                        uint64_t address)
{
    uint32_t *place = dfp_map_slot(&sites->by_location, file->binary->id, address);

    if (!*place) {
        struct dfp_probe_site *site = dfp_alloc(1, sizeof *site);
        *site = (struct dfp_probe_site){.file = file, .address = address};
        dfp_push(&file->sites, site);
        *place = dfp_push(&sites->all, site) + 1;
    }
    return sites->all.items[*place - 1];
}

/* `probe_arguments` is NULL at a function's entry. A clone's arguments are not where the source has them. */
static void add_begin(struct dfp_sites *sites, struct dfp_probe_site *site, uint32_t spec,
                      const char *probe_arguments, bool is_clone)
{
    const struct dfp_probe_spec *wanted = &sites->specs->items[spec];

    site->begins |= 1u << spec;
    sites->found_begins |= 1u << spec;
    for (const struct dfp_probe_tag *tag = wanted->tags; tag < wanted->tags + wanted->tag_count; tag++) {
        struct dfp_site_tag added = {.spec = spec, .tag = tag};
        if (probe_arguments)
            added.argument = dfp_probe_argument(probe_arguments, tag->argument);
        else if (!is_clone)
            added.argument =
                tag->is_text ? dfp_function_argument(tag->argument)
                             : dfp_typed_function_argument(&site->file->code, site->address, tag->argument);
        dfp_push(&site->tags, added);
    }
}

static void add_end(struct dfp_sites *sites, struct dfp_probe_site *site, uint32_t spec)
{
    site->ends |= 1u << spec;
    sites->found_ends |= 1u << spec;
}

static void add_callers(struct dfp_sites *sites, struct dfp_probed_file *file, uint64_t callee, uint32_t spec)
{
    dfp_u64_array addresses = {0};

    dfp_find_return_sites(&file->code, callee, FORESEEN_RETURN_SITES, &addresses);
    dfp_each (address, &addresses)
        need_site(sites, file, *address)->returned_to |= 1u << spec;
    dfp_array_free(&addresses);
}

static void add_callers_of_import(struct dfp_sites *sites, struct dfp_probed_file *file, uint32_t spec)
{
    dfp_u64_array stubs = {0};

    dfp_find_import_stubs(&file->code, sites->specs->items[spec].begin.function, &stubs);
    dfp_each (stub, &stubs)
        add_callers(sites, file, *stub, spec);
    dfp_array_free(&stubs);
}

static void add_exits(struct dfp_sites *sites, struct dfp_probe_site *entry, uint32_t spec)
{
    struct dfp_probed_file *file = entry->file;
    struct dfp_returns returns = dfp_find_returns(&file->code, entry->address);

    entry->is_loop_head = returns.loops_to_entry;
    if (!returns.are_all)
        file->hidden_exits |= 1u << spec;
    dfp_each (address, &returns.addresses)
        need_site(sites, file, *address)->returns |= 1u << spec;
    dfp_array_free(&returns.addresses);
    add_callers(sites, file, entry->address, spec);
    sites->found_ends |= 1u << spec;
}

static void find_function(struct dfp_sites *sites, struct dfp_probed_file *file, uint32_t spec, bool is_end)
{
    const struct dfp_probe_spec *wanted = &sites->specs->items[spec];
    struct dfp_arena arena = {0};
    struct dfp_function_matches matches =
        dfp_match_functions(&arena, &file->code, (is_end ? wanted->end : wanted->begin).function);

    sites->ambiguous |= matches.ambiguous ? 1u << spec : 0;
    dfp_each (match, &matches.entries) {
        if (matches.ambiguous || match->symbol.is_chooser)
            continue;
        struct dfp_probe_site *site = need_site(sites, file, match->symbol.start);
        if (is_end)
            add_end(sites, site, spec);
        else
            add_begin(sites, site, spec, NULL, match->is_clone);
        if (sites->functions >> spec & 1)
            add_exits(sites, site, spec);
    }
    dfp_arena_free(&arena);
}

static void find_point(struct dfp_sites *sites, struct dfp_probed_file *file, uint32_t spec, bool is_end)
{
    const struct dfp_point *point =
        is_end ? &sites->specs->items[spec].end : &sites->specs->items[spec].begin;

    if (!point->text || !dfp_point_allows_file(point, file->code.path))
        return;
    if (point->function)
        find_function(sites, file, spec, is_end);
    dfp_each (probe, &file->code.probes) {
        if (!dfp_point_names_probe(point, probe))
            continue;
        struct dfp_probe_site *site = need_site(sites, file, probe->address);
        site->semaphore = probe->semaphore;
        if (is_end)
            add_end(sites, site, spec);
        else
            add_begin(sites, site, spec, probe->arguments, false);
    }
}

static void find_courier(struct dfp_sites *sites, struct dfp_probed_file *file)
{
    dfp_code_file_read_functions(&file->code);
    dfp_each (function, &file->code.functions)
        if (!strcmp(function->symbol, DFP_COURIER_SYMBOL))
            need_site(sites, file, function->start)->is_courier = true;
}

struct dfp_probed_file *dfp_sites_in(struct dfp_sites *sites, struct dfp_binary *binary)
{
    if (!binary || binary->kind != DFP_BINARY_FILE || !binary->for_unwinding.elf)
        return NULL;
    if (binary->id >= sites->files.len)
        dfp_resize(&sites->files, binary->id + 1);
    if (sites->files.items[binary->id])
        return sites->files.items[binary->id];

    struct dfp_probed_file *file = sites->files.items[binary->id] = dfp_alloc(1, sizeof *file);
    file->binary = binary;
    file->code = (struct dfp_code_file){
        .path = binary->path, .image = &binary->for_unwinding, .options = sites->options, .pid = binary->pid};
    dfp_code_file_init(&file->code);
    if (!strcmp(dfp_basename(binary->path), DFP_TRAP_LIBRARY)) {
        find_courier(sites, file);
        return file;
    }
    for (uint32_t spec = 0; spec < sites->specs->len; spec++) {
        find_point(sites, file, spec, false);
        find_point(sites, file, spec, true);
        if (sites->functions >> spec & 1)
            add_callers_of_import(sites, file, spec);
    }
    return file;
}

struct dfp_probe_site *dfp_add_return_site(struct dfp_sites *sites, struct dfp_location location,
                                           uint32_t spec)
{
    struct dfp_probed_file *file = dfp_sites_in(sites, location.binary);
    struct dfp_probe_site *site = dfp_site_at(sites, location);

    if (file && !site) {
        dfp_code_file_read_functions(&file->code);
        site = dfp_starts_instruction(&file->code, location.address)
                   ? need_site(sites, file, location.address)
                   : NULL;
    }
    if (site)
        site->returned_to |= 1u << spec;
    return site;
}
