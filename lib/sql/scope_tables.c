/* Operations and phases, and what the host said about them. */
#include "sql/table.h"

/* Every row repeats its path, so that unbounded paths would grow with the square of a recursion's depth. */
enum { PATH_LIMIT_LEVELS = 256 };

struct path_text {
    char *text;
    uint32_t depth;
};

static struct path_text *spell_paths(const struct dfp_profile *p)
{
    struct path_text *paths = dfp_alloc(p->paths.len, sizeof *paths);

    for (uint32_t i = 1; i < p->paths.len; i++) {
        const struct dfp_path *path = &p->paths.items[i];
        const char *name = dfp_text(p, path->name);
        paths[i].depth = path->parent ? paths[path->parent].depth + 1 : 0;
        if (paths[i].depth < PATH_LIMIT_LEVELS)
            paths[i].text =
                path->parent ? dfp_format("%s/%s", paths[path->parent].text, name) : dfp_format("%s", name);
    }
    return paths;
}

static void fill_scopes(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    struct path_text *paths = spell_paths(p);
    bool native = p->capture.sampler != DFP_SAMPLER_IMPORTED;

    for (uint32_t i = 1; i < p->scopes.len; i++) {
        const struct dfp_scope *scope = &p->scopes.items[i];
        bool timed = !(scope->flags & DFP_SCOPE_UNTIMED);
        DFP_SQL_ROW(
            out, sql_id(out, i), sql_name(p, scope->name), sql_string(paths[scope->path].text),
            sql_integer(paths[scope->path].depth), sql_id(out, scope->parent), sql_id(out, scope->operation),
            sql_id(out, scope->thread), sql_if(timed, sql_amount(scope->start_ns)),
            sql_if(timed, sql_amount(scope->end_ns)), sql_if(timed, sql_amount(scope->duration_ns)),
            sql_if(timed, sql_amount(scope->own_ns)),
            sql_if(native || scope->active_ns, sql_amount(scope->active_ns)), sql_amount(scope->calls),
            sql_text(p, scope->result), sql_id(out, scope->site),
            sql_boolean(scope->flags & DFP_SCOPE_DETACHED), sql_boolean(scope->flags & DFP_SCOPE_UNCLOSED),
            sql_boolean(scope->flags & DFP_SCOPE_CROSSED), sql_boolean(scope->flags & DFP_SCOPE_IMPLICIT),
            sql_boolean(scope->flags & DFP_SCOPE_SUMMARY), sql_boolean(scope->flags & DFP_SCOPE_LOST_EVENTS));
    }
    for (uint32_t i = 1; i < p->paths.len; i++)
        free(paths[i].text);
    free(paths);
}

const struct dfp_sql_table dfp_sql_scopes = {
    "scopes",
    "scope_id BIGINT, name TEXT, path TEXT, depth BIGINT, parent_id BIGINT, operation_id BIGINT, "
    "thread_id BIGINT, start_ns BIGINT, end_ns BIGINT, duration_ns BIGINT, own_ns BIGINT, active_ns BIGINT, "
    "calls BIGINT, result TEXT, site_frame_id BIGINT, detached BOOLEAN, unclosed BOOLEAN, crossed BOOLEAN, "
    "implicit BOOLEAN, summary BOOLEAN, lost_events BOOLEAN",
    "scope_id", fill_scopes};

static void fill_tags(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (tag, &p->tags)
        DFP_SQL_ROW(out, sql_id(out, tag->scope), sql_name(p, tag->key), sql_name(p, tag->value));
}

const struct dfp_sql_table dfp_sql_tags = {"tags", "scope_id BIGINT, key TEXT, value TEXT", "scope_id, key",
                                           fill_tags};

static void fill_counters(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (counter, &p->counters)
        DFP_SQL_ROW(out, sql_id(out, counter->scope), sql_name(p, counter->name),
                    sql_integer(counter->amount));
}

const struct dfp_sql_table dfp_sql_counters = {"counters", "scope_id BIGINT, name TEXT, value BIGINT",
                                               "scope_id, name", fill_counters};

static void fill_scope_visits(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (visit, &p->visits)
        DFP_SQL_ROW(out, sql_id(out, visit->scope), sql_id(out, visit->thread), sql_amount(visit->start_ns),
                    sql_amount(visit->end_ns));
}

const struct dfp_sql_table dfp_sql_scope_visits = {
    "scope_visits", "scope_id BIGINT, thread_id BIGINT, start_ns BIGINT, end_ns BIGINT", NULL,
    fill_scope_visits};

static void fill_scope_buckets(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (bucket, &p->buckets)
        DFP_SQL_ROW(out, sql_id(out, bucket->scope), sql_amount(bucket->min_ns), sql_amount(bucket->max_ns),
                    sql_amount(bucket->count));
}

const struct dfp_sql_table dfp_sql_scope_buckets = {
    "scope_buckets", "scope_id BIGINT, min_ns BIGINT, max_ns BIGINT, calls BIGINT", NULL, fill_scope_buckets};
