/* The one description of a table, which serves SQLite, DuckDB and Parquet: its columns and its rows. */
#pragma once

#include "base/memory.h"
#include "sql/source.h"

struct dfp_sql_value {
    enum { DFP_SQL_NULL, DFP_SQL_SIGNED, DFP_SQL_UNSIGNED, DFP_SQL_TEXT } kind;
    union {
        int64_t number;
        const char *text;
    };
};

/* Where rows go. An engine embeds it as its first member. */
struct dfp_sql_rows {
    const struct dfp_sql_source *source;
    void (*add)(struct dfp_sql_rows *rows, const struct dfp_sql_value *values, size_t count);
};

struct dfp_sql_table {
    const char *name;
    const char *columns; /* in types that both engines know; profile_id follows them */
    const char *key;     /* unique columns by which SQLite stores the rows, or NULL */
    void (*fill)(struct dfp_sql_rows *out, const struct dfp_profile *profile);
};

/* As X(name). Each is dfp_sql_NAME, defined beside the function that fills it. */
/* clang-format off */
#define DFP_SQL_TABLES(X)                                                                                    \
    X(profiles) X(metadata) X(stats) X(notices) X(processes) X(threads)                                      \
    X(modules) X(functions) X(frames) X(stack_frames)                                                        \
    X(series) X(samples) X(stack_samples) X(label_sets)                                                      \
    X(scopes) X(tags) X(counters) X(scope_visits) X(scope_buckets)                                           \
    X(heap_blocks) X(resident_sizes)                                                                         \
    X(waits) X(lock_waits) X(thread_transitions) X(g_transitions) X(p_transitions) X(metrics)
/* clang-format on */

#define X(name) extern const struct dfp_sql_table dfp_sql_##name;
DFP_SQL_TABLES(X)
#undef X

#define DFP_SQL_ROW(out, ...)                                                                                \
    do {                                                                                                     \
        const struct dfp_sql_value values_[] = {__VA_ARGS__, sql_integer((out)->source->profile_id)};        \
        (out)->add((out), values_, DFP_COUNT(values_));                                                      \
    } while (0)

static inline struct dfp_sql_value sql_integer(int64_t number)
{
    return (struct dfp_sql_value){.kind = DFP_SQL_SIGNED, .number = number};
}

/* For a UBIGINT column. SQLite has no such type, and keeps the same 64 bits as a signed number. */
static inline struct dfp_sql_value sql_unsigned(uint64_t number)
{
    return (struct dfp_sql_value){.kind = DFP_SQL_UNSIGNED, .number = (int64_t)number};
}

/* A time, duration or count for a BIGINT column. */
static inline struct dfp_sql_value sql_amount(uint64_t amount)
{
    return sql_integer((int64_t)DFP_MIN(amount, (uint64_t)INT64_MAX));
}

static inline struct dfp_sql_value sql_boolean(uint32_t bits)
{
    return sql_integer(bits != 0);
}

static inline struct dfp_sql_value sql_if(bool known, struct dfp_sql_value value)
{
    return known ? value : (struct dfp_sql_value){.kind = DFP_SQL_NULL};
}

/* NULL for DFP_UNMEASURED, and for an absent rank, goroutine, processor or machine. */
static inline struct dfp_sql_value sql_measured(int64_t number)
{
    return sql_if(number != DFP_UNMEASURED, sql_integer(number));
}

static inline struct dfp_sql_value sql_nonzero(uint64_t amount)
{
    return sql_if(amount, sql_amount(amount));
}

static inline struct dfp_sql_value sql_string(const char *text)
{
    return sql_if(text, (struct dfp_sql_value){.kind = DFP_SQL_TEXT, .text = text});
}

/* A name stays text when it is empty; other empty text is absent. */
static inline struct dfp_sql_value sql_name(const struct dfp_profile *profile, uint32_t text)
{
    return sql_string(dfp_text(profile, text));
}

static inline struct dfp_sql_value sql_text(const struct dfp_profile *profile, uint32_t text)
{
    return sql_if(text, sql_name(profile, text));
}

/* Each profile has a range of ids to itself, so that a join on an id never crosses profiles. */
static inline struct dfp_sql_value sql_id(const struct dfp_sql_rows *out, uint32_t row)
{
    return sql_if(row, sql_integer((out->source->profile_id - 1) * INT64_C(10000000000) + row));
}

static inline struct dfp_sql_value sql_stack_id(const struct dfp_sql_rows *out, uint32_t stack)
{
    return sql_id(out, out->source->stack_numbers[stack]);
}

static inline struct dfp_sql_value sql_label(const struct dfp_profile *profile, uint32_t labels,
                                             const char *key)
{
    const struct dfp_label *label = labels ? dfp_profile_find_label(profile, labels, key) : NULL;
    return !label        ? sql_string(NULL)
           : label->text ? sql_text(profile, label->text)
                         : sql_integer(label->number);
}
