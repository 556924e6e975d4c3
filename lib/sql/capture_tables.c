/* The tables about a capture as a whole, and who ran in it. */
#include "sql/table.h"

#include "base/text.h"

#include <string.h>

static struct dfp_sql_value meta(const struct dfp_profile *p, const char *key)
{
    return sql_string(dfp_profile_meta(p, key, false));
}

static void fill_profiles(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    static const char *const samplers[] = {[DFP_SAMPLER_NONE] = "none",
                                           [DFP_SAMPLER_PERF] = "perf",
                                           [DFP_SAMPLER_TIMER] = "timer",
                                           [DFP_SAMPLER_IMPORTED] = NULL};
    const struct dfp_capture *capture = &p->capture;
    const char *format = dfp_profile_meta(p, "format", false);
    const char *source = out->source->redacted ? dfp_basename(out->source->path) : out->source->path;
    bool timed = capture->to_ns > 0;
    struct dfp_buffer path = {0};

    dfp_text_repair(&path, source, strlen(source));
    DFP_SQL_ROW(out, sql_string(dfp_buffer_text(&path)), sql_string(format ? format : "dfprofile"),
                meta(p, "command"), meta(p, "host"), sql_string(samplers[capture->sampler]),
                sql_nonzero(capture->sample_hz), sql_boolean(capture->complete),
                sql_measured(capture->start_unix_ns), sql_if(timed, sql_amount(capture->from_ns)),
                sql_if(timed, sql_amount(capture->to_ns)), sql_string(out->source->custom_json));
    dfp_buffer_free(&path);
}

const struct dfp_sql_table dfp_sql_profiles = {
    "profiles",
    "source TEXT, format TEXT, command TEXT, host TEXT, sampler TEXT, sample_hz BIGINT, complete BOOLEAN, "
    "start_unix_ns BIGINT, from_ns BIGINT, to_ns BIGINT, custom_json TEXT",
    "profile_id", fill_profiles};

static void fill_metadata(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (row, &p->meta)
        DFP_SQL_ROW(out, sql_name(p, row->key), sql_name(p, row->value), sql_boolean(row->custom));
}

const struct dfp_sql_table dfp_sql_metadata = {"metadata", "key TEXT, value TEXT, custom BOOLEAN", NULL,
                                               fill_metadata};

static void fill_stats(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (size_t i = 0; i < DFP_STAT_COUNT; i++)
        DFP_SQL_ROW(out, sql_string(dfp_stat_names[i]), sql_measured(p->capture.stats[i]));
}

const struct dfp_sql_table dfp_sql_stats = {"stats", "name TEXT, value BIGINT", NULL, fill_stats};

static void fill_notices(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    dfp_each (notice, &p->notices) {
        bool timed = notice->end_ns > notice->start_ns;
        DFP_SQL_ROW(out, sql_name(p, notice->text), sql_if(timed, sql_amount(notice->start_ns)),
                    sql_if(timed, sql_amount(notice->end_ns)));
    }
}

const struct dfp_sql_table dfp_sql_notices = {"notices", "message TEXT, start_ns BIGINT, end_ns BIGINT", NULL,
                                              fill_notices};

static void fill_processes(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (uint32_t i = 1; i < p->processes.len; i++) {
        const struct dfp_process *process = &p->processes.items[i];
        DFP_SQL_ROW(out, sql_id(out, i), sql_nonzero(process->pid), sql_text(p, process->name),
                    sql_text(p, process->command), sql_id(out, process->parent), sql_measured(process->rank),
                    sql_if(process->end_ns, sql_amount(process->start_ns)), sql_nonzero(process->end_ns));
    }
}

const struct dfp_sql_table dfp_sql_processes = {
    "processes",
    "process_id BIGINT, pid BIGINT, name TEXT, command TEXT, parent_id BIGINT, rank BIGINT, start_ns BIGINT, "
    "end_ns BIGINT",
    "process_id", fill_processes};

static void fill_threads(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (uint32_t i = 1; i < p->threads.len; i++) {
        const struct dfp_thread *thread = &p->threads.items[i];
        DFP_SQL_ROW(out, sql_id(out, i), sql_nonzero(thread->tid), sql_text(p, thread->name),
                    sql_id(out, thread->process), sql_if(thread->end_ns, sql_amount(thread->start_ns)),
                    sql_nonzero(thread->end_ns));
    }
}

const struct dfp_sql_table dfp_sql_threads = {
    "threads", "thread_id BIGINT, tid BIGINT, name TEXT, process_id BIGINT, start_ns BIGINT, end_ns BIGINT",
    "thread_id", fill_threads};
