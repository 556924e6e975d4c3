/* The tables and columns of a .dfprofile. The writer and the reader both work from this one description, and
 * man 5 dfprofile says the same in words. Numbers and the order of columns are part of the format: a later
 * version may only add tables, and columns at the end of one. */
#pragma once

#include "profile/profile.h"

/* In the order of a chunk: rows refer only to their own table and to earlier ones. */
enum dfp_table {
    DFP_TABLE_TEXT = 1,
    DFP_TABLE_CAPTURE,
    DFP_TABLE_STAT,
    DFP_TABLE_META,
    DFP_TABLE_SERIES,
    DFP_TABLE_NOTICE,
    DFP_TABLE_MODULE,
    DFP_TABLE_FUNCTION,
    DFP_TABLE_FRAME,
    DFP_TABLE_STACK,
    DFP_TABLE_SOURCE,
    DFP_TABLE_LABEL,
    DFP_TABLE_PROCESS,
    DFP_TABLE_THREAD,
    DFP_TABLE_SCOPE,
    DFP_TABLE_TAG,
    DFP_TABLE_COUNTER,
    DFP_TABLE_VISIT,
    DFP_TABLE_BUCKET,
    DFP_TABLE_SAMPLE,
    DFP_TABLE_GOROUTINE_TRANSITION,
    DFP_TABLE_PROCESSOR_TRANSITION,
    DFP_TABLE_GO_METRIC,
    DFP_TABLE_LATE_NAME,
    DFP_TABLE_BLOCK,
    DFP_TABLE_BLOCK_END,
    DFP_TABLE_RESIDENT,
    DFP_TABLE_END
};

/* How a run of numbers is laid out. Each column in a file names its own. */
enum dfp_encoding {
    DFP_ENCODING_CONSTANT, /* one varint for all rows */
    DFP_ENCODING_PLAIN,
    DFP_ENCODING_DELTA,  /* less the row above */
    DFP_ENCODING_ACROSS, /* less the column to the left */
    DFP_ENCODING_TEXT,   /* strings that end in NUL */
};

/* How a field becomes a number. */
enum dfp_column_kind {
    DFP_COLUMN_NUMBER,    /* at most `limit` */
    DFP_COLUMN_SIGNED,    /* zigzag */
    DFP_COLUMN_FLAGS,     /* the bits in `limit`; others are ignored */
    DFP_COLUMN_LENGTH,    /* the end of a span, less its start in the column to the left */
    DFP_COLUMN_PARENT,    /* the row's own id less its parent's; 0 for none */
    DFP_COLUMN_REFERENCE, /* an id in table `limit`; a serial for a scope */
};

struct dfp_column {
    const char *name;
    uint8_t offset, width; /* of the field, in a struct dfp_row */
    enum dfp_column_kind kind;
    enum dfp_encoding encoding; /* what the writer uses, unless all rows are equal */
    uint64_t limit;
};

struct dfp_capture_row {
    uint64_t from_ns, to_ns;
    int64_t start_unix_ns;
    uint32_t sampler, sample_hz, default_series, narrowed;
    uint64_t heap_sample_bytes;
};

struct dfp_stat_row {
    uint64_t value;
    uint32_t name; /* text */
};

/* A row on its way to or from a file: what the profile's own struct has no room for, then that struct. */
struct dfp_row {
    uint64_t id;    /* the row's own id or serial; a sample's series */
    uint64_t scope; /* the serial of its scope; of a scope, its parent's */
    char body[];
};

enum { DFP_MOST_COLUMNS = 13, DFP_MOST_ROW_BYTES = 128 };

struct dfp_schema {
    const char *name;
    size_t body_size;
    size_t place; /* of its array in a struct dfp_profile; 0 when it has none */
    const struct dfp_column *columns;
    size_t column_count;
    size_t scope_end; /* where the struct's `scope` field ends, for rows that belong to a scope; else 0 */
};

extern const struct dfp_schema dfp_schemas[DFP_TABLE_END];

/* Times stay below this, about 73 years, so that adding or aligning them cannot overflow. */
#define DFP_TIME_LIMIT_NS ((UINT64_C(1) << 61) - 1)

/* Any DFP_ARRAY. */
struct __attribute__((may_alias)) dfp_any_array {
    char *items;
    uint32_t len, cap;
};

static inline struct dfp_any_array *dfp_schema_array(enum dfp_table table, const struct dfp_profile *profile)
{
    return (struct dfp_any_array *)((char *)profile + dfp_schemas[table].place);
}

static inline size_t dfp_row_size(enum dfp_table table)
{
    return sizeof(struct dfp_row) + (dfp_schemas[table].body_size + 15) / 16 * 16;
}

static inline uint64_t dfp_zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t dfp_unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}
