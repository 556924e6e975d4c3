/* Callgrind's text. It holds self costs and the cost of each call, from which stack_estimate.c estimates
 * stacks.
 */
#include "formats/read/stack_estimate.h"

#include <ctype.h>

enum { LINES_TO_JUDGE = 100, MAX_POSITIONS = 3 };
enum name_kind { FILES, FUNCTIONS, OBJECTS };
enum { CALLED = 1, DESCRIBED = 2 };

struct callgrind {
    struct dfp_reader *in;
    struct dfp_lines lines;
    struct dfp_map names; /* (kind, id) to text + 1 */
    struct dfp_map uses;  /* a function's name to how it is used */
    struct dfp_cost_graph graphs[DFP_IMPORT_MAX_SERIES];
    int64_t sums[DFP_IMPORT_MAX_SERIES]; /* of self costs since the last "totals:" */
    dfp_u32_array events;                /* the series of each column of costs */
    uint32_t position_count, line_column;
    uint64_t positions[MAX_POSITIONS];
    uint32_t object, function_file, file, function; /* the last is a row; the others are text */
    uint32_t called_object, called_file, callee;
    uint32_t undescribed; /* functions that are only called */
    bool in_call, needs_totals, has_totals;
};

bool dfp_is_callgrind(struct dfp_slice file)
{
    struct dfp_lines lines = {.rest = file};
    struct dfp_slice line;

    while (lines.number < LINES_TO_JUDGE && dfp_lines_next(&lines, &line))
        if (dfp_slice_is(line, "# callgrind format") || dfp_slice_starts(line, "events: ") ||
            dfp_slice_starts(line, "events:\t"))
            return true;
    return false;
}

static void refuse_line(struct callgrind *c, const char *why, struct dfp_slice text)
{
    dfp_reader_damaged(c->in, "%sline %zu %s: '%.*s'", c->lines.unterminated ? "it may be cut short: " : "",
                       c->lines.number, why, DFP_QUOTE(text));
}

static bool parse_number(struct dfp_slice word, uint64_t *value)
{
    return dfp_slice_starts(word, "0x") ? dfp_slice_uint(dfp_slice_from(word, 2), 16, value)
                                        : dfp_slice_uint(word, 10, value);
}

/* Xdebug's memory costs can be negative, and Cachegrind once wrote "." for 0. */
static int64_t parse_cost(struct callgrind *c, struct dfp_slice word)
{
    bool negative = dfp_slice_starts(word, "-");
    uint64_t cost = 0;

    if (!dfp_slice_is(word, ".") &&
        (!parse_number(dfp_slice_from(word, negative), &cost) || cost > INT64_MAX)) {
        refuse_line(c, "has a cost that is not a whole number", word);
        return 0;
    }
    return negative ? -(int64_t)cost : (int64_t)cost;
}

/* "(7) name" defines a short form, and "(7)" uses it. */
static uint32_t read_name(struct callgrind *c, enum name_kind kind, struct dfp_slice text)
{
    const char *close = dfp_slice_starts(text, "(") ? memchr(text.text, ')', text.len) : NULL;
    size_t id_len = close ? (size_t)(close - text.text) - 1 : 0;
    uint64_t id;

    if (!close || !parse_number((struct dfp_slice){text.text + 1, id_len}, &id))
        return dfp_reader_text(c->in, text);
    struct dfp_slice name = dfp_slice_trim(dfp_slice_from(text, id_len + 2));
    uint32_t *known = dfp_map_slot(&c->names, kind, id);
    if (name.len)
        *known = dfp_reader_text(c->in, name);
    if (!*known && kind == FUNCTIONS) { /* a file or object may be defined as "" */
        dfp_reader_bad_reference(c->in, "function %.*s in line %zu, which is shown as [unknown]",
                                 DFP_QUOTE(text), c->lines.number);
        return dfp_profile_text(c->in->profile, "[unknown]");
    }
    return *known;
}

static uint32_t read_function_name(struct callgrind *c, struct dfp_slice text, uint32_t use)
{
    uint32_t name = read_name(c, FUNCTIONS, text), *uses = dfp_map_slot(&c->uses, name, 0);

    c->undescribed -= *uses == CALLED;
    *uses |= use;
    c->undescribed += *uses == CALLED;
    return name;
}

static uint32_t find_function(struct callgrind *c, uint32_t name, uint32_t object, uint32_t file)
{
    uint32_t module = object ? dfp_profile_module(c->in->profile, (struct dfp_module){.path = object}) : 0;
    return dfp_reader_function(c->in, (struct dfp_function){.name = name, .module = module, .file = file});
}

/* Valgrind's word for what it does not know. */
static uint32_t read_path(struct callgrind *c, enum name_kind kind, struct dfp_slice text)
{
    uint32_t path = read_name(c, kind, text);
    return strcmp(dfp_text(c->in->profile, path), "???") ? path : 0;
}

static void read_position_name(struct callgrind *c, struct dfp_slice key, struct dfp_slice value)
{
    if (dfp_slice_is(key, "ob")) {
        c->object = c->called_object = read_path(c, OBJECTS, value);
    } else if (dfp_slice_is(key, "fl")) {
        c->function_file = c->file = c->called_file = read_path(c, FILES, value);
    } else if (dfp_slice_is(key, "fi") || dfp_slice_is(key, "fe")) {
        c->file = c->called_file = read_path(c, FILES, value);
    } else if (dfp_slice_is(key, "fn")) {
        c->file = c->called_file = c->function_file;
        c->function = find_function(c, read_function_name(c, value, DESCRIBED), c->object, c->file);
    } else if (dfp_slice_is(key, "cob")) {
        c->called_object = read_path(c, OBJECTS, value);
    } else if (dfp_slice_is(key, "cfi") || dfp_slice_is(key, "cfl")) {
        c->called_file = read_path(c, FILES, value);
    } else if (dfp_slice_is(key, "cfn")) {
        c->callee = read_function_name(c, value, CALLED);
    } else if (dfp_slice_is(key, "calls")) {
        c->in_call = true;
        if (!c->callee)
            refuse_line(c, "is a call with no cfn= before it", value);
    } else if (dfp_slice_is(key, "jfi") || dfp_slice_is(key, "jfn")) {
        read_name(c, dfp_slice_is(key, "jfi") ? FILES : FUNCTIONS, value);
    } else if (!dfp_slice_is(key, "jump") && !dfp_slice_is(key, "jcnd")) {
        refuse_line(c, "has an unknown key", key);
    }
}

static void read_position(struct callgrind *c, struct dfp_slice word, uint64_t *position)
{
    bool forward = dfp_slice_starts(word, "+"), back = dfp_slice_starts(word, "-");
    uint64_t value = 0;

    if (dfp_slice_is(word, "*"))
        return;
    if (!parse_number(dfp_slice_from(word, forward || back), &value))
        refuse_line(c, "lacks a position, or has one that is not a number", word);
    *position = forward ? *position + value : back ? *position - value : value;
}

static void read_costs(struct callgrind *c, struct dfp_slice line)
{
    struct dfp_slice rest = line;

    if (!c->function || !c->events.len)
        refuse_line(c, "has costs before 'events:' and 'fn='", line);
    for (uint32_t i = 0; i < c->position_count; i++)
        read_position(c, dfp_slice_word(&rest), &c->positions[i]);
    uint32_t number =
        c->line_column < c->position_count ? dfp_line_number((int64_t)c->positions[c->line_column]) : 0;
    uint32_t frame = dfp_profile_frame(
        c->in->profile, (struct dfp_frame){.function = c->function, .file = c->file, .line = number});
    uint32_t callee = c->in_call ? find_function(c, c->callee, c->called_object, c->called_file) : 0;

    for (uint32_t i = 0; i < c->events.len && rest.len; i++) {
        uint32_t series = c->events.items[i];
        int64_t cost = parse_cost(c, dfp_slice_word(&rest));
        dfp_cost_graph_add(&c->graphs[series], frame, callee, cost);
        c->sums[series] = dfp_add_saturating(c->sums[series], callee ? 0 : cost);
    }
    if (rest.len)
        refuse_line(c, "has more costs than there are events", line);
    if (c->in_call) {
        c->in_call = false;
        c->called_object = c->object;
        c->called_file = c->file;
    }
}

static void read_events(struct callgrind *c, struct dfp_slice names)
{
    for (c->events.len = 0; names.len && !c->in->failed;) {
        const char *name = dfp_text(c->in->profile, dfp_reader_text(c->in, dfp_slice_word(&names)));
        dfp_push(&c->events, dfp_reader_series(c->in, name, name, DFP_SERIES_ESTIMATE));
    }
}

static void read_position_kinds(struct callgrind *c, struct dfp_slice kinds)
{
    c->line_column = MAX_POSITIONS;
    for (c->position_count = 0; kinds.len && c->position_count < MAX_POSITIONS; c->position_count++)
        if (dfp_slice_is(dfp_slice_word(&kinds), "line"))
            c->line_column = c->position_count;
}

/* It follows the costs that it sums, but some writers put it first. */
static void check_totals(struct callgrind *c, struct dfp_slice totals)
{
    for (uint32_t i = 0; i < c->events.len && totals.len && c->function; i++) {
        int64_t total = parse_cost(c, dfp_slice_word(&totals)), *sum = &c->sums[c->events.items[i]];
        if (total != *sum)
            dfp_reader_damaged(c->in,
                               "line %zu gives the total %" PRId64 ", but the costs add up to %" PRId64,
                               c->lines.number, total, *sum);
    }
    memset(c->sums, 0, sizeof c->sums);
    c->needs_totals = false;
    c->has_totals = true;
}

static void read_header(struct callgrind *c, struct dfp_slice key, struct dfp_slice value)
{
    if (dfp_slice_is(key, "events"))
        read_events(c, value);
    else if (dfp_slice_is(key, "positions"))
        read_position_kinds(c, value);
    else if (dfp_slice_is(key, "totals"))
        check_totals(c, value);
    else if (dfp_slice_is(key, "creator"))
        c->needs_totals = dfp_slice_starts(value, "callgrind-");
    else if (dfp_slice_is(key, "cmd"))
        dfp_profile_set_meta(c->in->profile, "command",
                             dfp_text(c->in->profile, dfp_reader_text(c->in, value)), false);
    else if (dfp_slice_is(key, "version") && !dfp_slice_is(value, "1") && !dfp_slice_starts(value, "0"))
        refuse_line(c, "gives a version other than 1", value);
}

static void read_line(struct callgrind *c, struct dfp_slice line)
{
    struct dfp_slice key = {line.text, 0};

    while (key.len < line.len && isalpha((unsigned char)line.text[key.len]))
        key.len++;
    char separator = key.len && key.len < line.len ? line.text[key.len] : '\0';
    struct dfp_slice value = dfp_slice_trim(dfp_slice_from(line, separator ? key.len + 1 : line.len));

    if (c->in_call && key.len)
        refuse_line(c, "should hold the cost of the call before it", line);
    else if (separator == '=')
        read_position_name(c, key, value);
    else if (separator == ':')
        read_header(c, key, value);
    else if (!key.len && c->events.len)
        read_costs(c, line);
    else if (c->events.len) /* before that, it is a title */
        refuse_line(c, "is not in the format", line);
}

void dfp_read_callgrind(struct dfp_reader *in, struct dfp_slice file)
{
    struct callgrind c = {.in = in, .lines.rest = file, .position_count = 1};
    struct dfp_slice line;

    while (!in->failed && dfp_lines_next(&c.lines, &line))
        if (line.len && *line.text != '#')
            read_line(&c, line);
    if (c.in_call || c.needs_totals || !c.events.len)
        dfp_reader_damaged(in, "it is cut short: it ends %s",
                           c.in_call      ? "within a call"
                           : c.events.len ? "before its 'totals:' line"
                                          : "before its 'events:' line");
    for (uint32_t series = 0; series < in->profile->series.len; series++)
        dfp_cost_graph_finish(in, &c.graphs[series], series);
    dfp_reader_notice(in, "callgrind keeps calls, not stacks: self costs are exact, and stacks and inclusive "
                          "costs are estimates");
    if (c.undescribed && !c.has_totals)
        dfp_reader_notice(in, "it may be cut short: functions that are called but have no costs in it: %u",
                          c.undescribed);
    dfp_map_free(&c.names);
    dfp_map_free(&c.uses);
    dfp_array_free(&c.events);
}
