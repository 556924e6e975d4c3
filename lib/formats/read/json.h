/* A JSON document for reading, parsed by yajl. Profiles hold tens of millions of small numbers, so the values
 * lie packed in one block, in document order, and numbers stay as text until they are wanted. Every function
 * takes NULL as a value that is absent. */
#pragma once

#include "formats/read/reader.h"

enum { DFP_JSON_MAX_DEPTH = 1000 };

enum dfp_json_kind {
    DFP_JSON_NULL,
    DFP_JSON_BOOLEAN,
    DFP_JSON_NUMBER,
    DFP_JSON_STRING,
    DFP_JSON_ARRAY,
    DFP_JSON_OBJECT
};

struct dfp_json {
    uint32_t kind : 3;
    uint32_t len : 29; /* a scalar's bytes of text, an array's items, or an object's keys and values */
    uint32_t body[];   /* the text and a NUL; or the size of the whole in words, then the members */
};

bool dfp_is_json(struct dfp_slice file);
/* The root, for free(); NULL on failure. A root array may lack its closing bracket, as a Chrome trace's does.
 */
struct dfp_json *dfp_json_parse(struct dfp_reader *in, struct dfp_slice file);

static inline bool dfp_json_is(const struct dfp_json *value, enum dfp_json_kind kind)
{
    return (value ? value->kind : DFP_JSON_NULL) == kind;
}

static inline bool dfp_json_is_scalar(const struct dfp_json *value)
{
    return value && value->kind != DFP_JSON_NULL && value->kind < DFP_JSON_ARRAY;
}

/* Walks an array's items, or an object's keys and values in turn. */
struct dfp_json_walk {
    const uint32_t *next;
    uint32_t left;
};

/* The walk is empty unless the value is of this kind. */
static inline struct dfp_json_walk dfp_json_walk(const struct dfp_json *value, enum dfp_json_kind kind)
{
    return dfp_json_is(value, kind) ? (struct dfp_json_walk){value->body + 1, value->len}
                                    : (struct dfp_json_walk){0};
}

static inline const struct dfp_json *dfp_json_next(struct dfp_json_walk *walk)
{
    if (!walk->left)
        return NULL;
    const struct dfp_json *value = (const struct dfp_json *)walk->next;
    walk->left--;
    walk->next += value->kind >= DFP_JSON_ARRAY ? value->body[0] : 2 + value->len / 4u;
    return value;
}

const struct dfp_json *dfp_json_get(const struct dfp_json *object, const char *key);

/* A walk over the array at this key. */
static inline struct dfp_json_walk dfp_json_items(const struct dfp_json *object, const char *key)
{
    return dfp_json_walk(dfp_json_get(object, key), DFP_JSON_ARRAY);
}

/* Any scalar as text; otherwise "". */
static inline const char *dfp_json_scalar(const struct dfp_json *value)
{
    return dfp_json_is_scalar(value) ? (const char *)value->body : "";
}

static inline struct dfp_slice dfp_json_slice(const struct dfp_json *value)
{
    return (struct dfp_slice){dfp_json_scalar(value), dfp_json_is_scalar(value) ? value->len : 0};
}

/* A number, also one in quotes; otherwise NAN. */
static inline long double dfp_json_number(const struct dfp_json *value)
{
    return dfp_slice_number(dfp_json_slice(value));
}

/* A whole number from 0 up; otherwise -1. */
int64_t dfp_json_index(const struct dfp_json *value);

/* The profile's id for the text of any scalar at this key. */
static inline uint32_t dfp_json_name(struct dfp_reader *in, const struct dfp_json *object, const char *key)
{
    return dfp_reader_text(in, dfp_json_slice(dfp_json_get(object, key)));
}

/* ---- The formats ---- */

bool dfp_is_firefox(const struct dfp_json *root);
bool dfp_is_speedscope(const struct dfp_json *root);
bool dfp_is_chrome(const struct dfp_json *root);
bool dfp_is_cpuprofile(const struct dfp_json *root);

void dfp_read_firefox(struct dfp_reader *in, const struct dfp_json *root);
void dfp_read_speedscope(struct dfp_reader *in, const struct dfp_json *root);
void dfp_read_chrome(struct dfp_reader *in, const struct dfp_json *root);
void dfp_read_cpuprofile(struct dfp_reader *in, const struct dfp_json *root);
