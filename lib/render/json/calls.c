#include "render/json/calls.h"

#include "profile/code.h"
#include "render/json/balance.h"
#include "render/json/heap.h"
#include "render/json/locks.h"
#include "render/json/waits.h"

#include <string.h>

/* ---- Functions ---- */

json_t *dfp_json_name(const struct dfp_profile *p, uint32_t function, bool full)
{
    return dfp_json_string((full ? dfp_function_name : dfp_function_label)(p, function));
}

static json_t *aliases_json(const char *lines)
{
    json_t *aliases = json_array();

    for (size_t len; *lines; lines += len + (lines[len] == '\n')) {
        len = strcspn(lines, "\n");
        json_array_append_new(aliases, json_stringn(lines, len));
    }
    return aliases;
}

json_t *dfp_json_function(const struct dfp_profile *p, uint32_t id, bool full_name)
{
    const struct dfp_function *function = &p->functions.items[id];

    return json_pack("{so so ss? so so so}", "function", dfp_json_id(id), "name",
                     dfp_json_name(p, id, full_name), "module", dfp_module_label(p, function->module), "file",
                     dfp_json_text(p, function->file), "line", dfp_json_id(function->line), "aliases",
                     aliases_json(dfp_text(p, function->aliases)));
}

json_t *dfp_json_with_weight(json_t *object, struct dfp_self_and_total weight)
{
    dfp_json_set(object, "self", json_integer(weight.self));
    dfp_json_set(object, "total", json_integer(weight.total));
    dfp_json_set(object, "self_share", dfp_json_number(weight.self_share));
    dfp_json_set(object, "total_share", dfp_json_number(weight.total_share));
    dfp_json_set_margin(object, "self_margin", weight.self_margin);
    dfp_json_set_margin(object, "total_margin", weight.total_margin);
    return object;
}

json_t *dfp_json_function_rows(const struct dfp_profile *p, const dfp_function_rows *rows)
{
    return dfp_json_list(row, rows,
                         dfp_json_with_weight(dfp_json_function(p, row->function, false), row->weight));
}

json_t *dfp_json_leaves(const struct dfp_profile *p, const dfp_leaves *leaves)
{
    return dfp_json_list(leaf, leaves,
                         json_pack("{so so so}", "function", dfp_json_id(leaf->function), "name",
                                   dfp_json_name(p, leaf->function, false), "share",
                                   dfp_json_number(leaf->share)));
}

/* ---- top and tree ---- */

static json_t *top_row_json(const struct dfp_profile *p, const struct dfp_top_options *options,
                            const struct dfp_top_row *row)
{
    json_t *json = row->name
                       ? json_pack("{ss ss* ss*}", "name", row->name, "file", row->file, "path", row->binary)
                       : dfp_json_function(p, row->function, options->full_names);

    if (options->by == DFP_BY_LINE) {
        dfp_json_set(json, "file", dfp_json_string(row->file));
        dfp_json_set(json, "line", dfp_json_id(row->line));
    }
    return dfp_json_with_weight(json, row->weight);
}

void dfp_json_set_top(json_t *answer, const struct dfp_profile *p, const struct dfp_top *top)
{
    if (top->matches.len) {
        const struct dfp_function_row *centre = top->matches.items;
        json_t *function = dfp_json_with_weight(dfp_json_function(p, centre->function, true), centre->weight);
        dfp_json_set(function, "other_matches", json_integer(top->matches.len - 1));
        dfp_json_set(answer, "function", function);
    }
    dfp_json_set(answer, "shown", json_integer(top->rows.len));
    dfp_json_set(answer, "of", json_integer(top->count));
    dfp_json_set(answer, "rows", dfp_json_list(row, &top->rows, top_row_json(p, &top->options, row)));
    if (top->matches.len)
        return;
    dfp_json_set(answer, "blocking", dfp_json_wait_places(p, &top->waits));
    dfp_json_set(answer, "locks", dfp_json_contention(p, top->locks));
}

static json_t *tree_row_json(const struct dfp_profile *p, const struct dfp_tree_row *row, bool full_name)
{
    json_t *json = dfp_json_function(p, row->function, full_name);

    dfp_json_set(json, "depth", json_integer(row->depth));
    dfp_json_set(json, "restored", json_boolean(row->restored));
    return dfp_json_with_weight(json, row->weight);
}

void dfp_json_set_branches(json_t *answer, const struct dfp_profile *p, const struct dfp_branches *tree)
{
    dfp_json_set(answer, "inverted", json_boolean(tree->options.inverted));
    dfp_json_set(answer, "shown", json_integer(tree->rows.len));
    dfp_json_set(answer, "hidden_branches", json_integer(tree->hidden));
    dfp_json_set(answer, "rows",
                 dfp_json_list(row, &tree->rows, tree_row_json(p, row, tree->options.full_names)));
}

/* ---- annotate ---- */

static json_t *line_json(const struct dfp_listed_line *line)
{
    json_t *json = json_pack("{sI sI sI ss?}", "line", (json_int_t)line->number, "self", line->self, "total",
                             line->total, "text", line->text);

    dfp_json_set_margin(json, "total_margin", line->total_margin);
    return json;
}

static json_t *listing_json(const struct dfp_profile *p, const struct dfp_listing *listing)
{
    static const char *const statuses[] = {[DFP_SOURCE_NOT_REQUESTED] = "not_requested",
                                           [DFP_SOURCE_MISSING] = "missing",
                                           [DFP_SOURCE_CHANGED] = "changed",
                                           [DFP_SOURCE_UNVERIFIED] = "unverified",
                                           [DFP_SOURCE_SHOWN] = "shown"};
    json_t *json = dfp_json_function(p, listing->row.function, true);

    dfp_json_set(json, "file", dfp_json_string(listing->file));
    dfp_json_set(json, "source", json_string(statuses[listing->source]));
    dfp_json_set(json, "hottest", dfp_json_id(listing->hottest));
    dfp_json_set(json, "lines", dfp_json_list(line, &listing->lines, line_json(line)));
    dfp_json_with_weight(json, listing->row.weight);
    dfp_json_set(json, "unlisted", json_integer(listing->unlisted));
    return json;
}

json_t *dfp_json_listings(const struct dfp_profile *p, const dfp_listings *listings)
{
    return dfp_json_list(listing, listings, listing_json(p, listing));
}

void dfp_json_set_annotation(json_t *answer, const struct dfp_profile *p,
                             const struct dfp_annotation *annotation)
{
    json_t *functions = dfp_json_listings(p, &annotation->listings);

    for (uint32_t i = 0; i < annotation->listings.len; i++)
        dfp_json_set(json_array_get(functions, i), "by_rank",
                     dfp_json_lines_by_rank(annotation->listings.items[i].by_rank));
    dfp_json_set(answer, "of", json_integer(annotation->count));
    dfp_json_set(answer, "shown", json_integer(annotation->listings.len));
    dfp_json_set(answer, "functions", functions);
}

/* ---- threads and libs ---- */

static json_t *thread_json(const struct dfp_profile *p, const struct dfp_thread_row *row)
{
    const struct dfp_thread *thread = &p->threads.items[row->thread];
    const struct dfp_process *process = &p->processes.items[thread->process];
    bool timed = row->lifetime_ns != DFP_UNMEASURED;
    json_t *json = json_pack(
        "{sI so so so so so so so so so so}", "id", (json_int_t)row->thread, "tid",
        dfp_json_if(thread->tid, (int64_t)thread->tid), "pid", dfp_json_id(process->pid), "name",
        dfp_json_text(p, thread->name), "process", dfp_json_text(p, process->name), "rank",
        dfp_json_measured(process->rank), "start_ns", dfp_json_if(timed, (int64_t)thread->start_ns), "end_ns",
        dfp_json_if(timed, (int64_t)thread->end_ns), "weight", dfp_json_amount(row->weight), "share",
        dfp_json_number(row->share), "functions", dfp_json_leaves(p, &row->hottest));

    dfp_json_set(json, "lifetime_ns", dfp_json_measured(row->lifetime_ns));
    dfp_json_set(json, "waits", dfp_json_time_split(row->split));
    dfp_json_set(json, "blocking", dfp_json_wait_places(p, &row->waits));
    dfp_json_set_events(json, &row->events);
    dfp_json_set(json, "heap", dfp_json_heap_use(row->heap));
    dfp_json_set(json, "command", dfp_json_text(p, process->command));
    return json;
}

void dfp_json_set_threads(json_t *answer, const struct dfp_profile *p, const struct dfp_threads *threads)
{
    dfp_json_set(answer, "thread_count", json_integer(threads->count));
    dfp_json_set(answer, "thread_rows", json_integer(threads->row_count));
    dfp_json_set(answer, "threads", dfp_json_list(row, &threads->rows, thread_json(p, row)));
}

static json_t *module_json(const struct dfp_profile *p, const struct dfp_module_row *row)
{
    const struct dfp_module *module = &p->modules.items[row->module];
    json_t *json = json_pack("{sI ss? so so ss so so sI so ss?}", "id", (json_int_t)row->module, "name",
                             dfp_module_label(p, row->module), "path", dfp_json_text(p, module->path),
                             "build_id", dfp_json_text(p, module->build_id), "symbols", row->symbols, "note",
                             dfp_json_text(p, module->note), "share", dfp_json_number(row->weight.self_share),
                             "unresolved", row->unresolved, "unresolved_share",
                             dfp_json_number(row->unresolved_share), "remedy", row->remedy);

    return dfp_json_with_weight(json, row->weight);
}

void dfp_json_set_modules(json_t *answer, const struct dfp_profile *p, const struct dfp_modules *modules)
{
    dfp_json_set(answer, "module_count", json_integer(modules->count));
    dfp_json_set(answer, "modules", dfp_json_list(row, &modules->rows, module_json(p, row)));
}
