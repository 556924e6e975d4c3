/* gperftools' CPU and heap profiles. Both hold run-time addresses, leaf first, and end with the text of the
 * process's memory map, which turns those into offsets in files. */
#include "base/clock.h"
#include "formats/read/reader.h"

enum { LINES_TO_JUDGE = 5, HEADER_WORDS = 5 };

static const char HEAP_HEADING[] = "heap profile:", MAP_HEADING[] = "MAPPED_LIBRARIES:";

struct mapping {
    uint64_t start, end, file_offset;
    uint32_t path; /* text */
};

struct gperftools {
    struct dfp_reader *in;
    DFP_ARRAY(struct mapping) mappings; /* by address */
    struct dfp_map frames;              /* by address */
    dfp_u64_array addresses;            /* of the stack being read */
};

/* ---- Addresses ---- */

/* Takes off what comes before the first `separator`, and that too. */
static struct dfp_slice take_until(struct dfp_slice *text, char separator)
{
    const char *found = memchr(text->text, separator, text->len);
    struct dfp_slice head = {text->text, found ? (size_t)(found - text->text) : text->len};

    *text = dfp_slice_from(*text, head.len + (found != NULL));
    return dfp_slice_trim(head);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH", where the path may start with "$build". */
static void read_mapping(struct gperftools *g, struct dfp_slice line, struct dfp_slice build)
{
    struct dfp_slice range = dfp_slice_word(&line), permissions = dfp_slice_word(&line),
                     offset = dfp_slice_word(&line);
    struct mapping mapping;

    dfp_slice_word(&line);
    dfp_slice_word(&line);
    if (!dfp_slice_uint(take_until(&range, '-'), 16, &mapping.start) ||
        !dfp_slice_uint(range, 16, &mapping.end) || !dfp_slice_uint(offset, 16, &mapping.file_offset) ||
        !memchr(permissions.text, 'x', permissions.len) || !line.len)
        return;
    mapping.path = dfp_reader_text(g->in, dfp_slice_is(line, "$build") && build.len ? build : line);
    dfp_push(&g->mappings, mapping);
}

static int by_start(const void *a, const void *b)
{
    return DFP_ORDER(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static void read_memory_map(struct gperftools *g, struct dfp_slice text)
{
    struct dfp_lines lines = {.rest = text};
    struct dfp_slice line, build = {0};

    while (dfp_lines_next(&lines, &line)) {
        if (dfp_slice_starts(line, "build="))
            build = dfp_slice_from(line, strlen("build="));
        else
            read_mapping(g, line, build);
    }
    dfp_sort(&g->mappings, by_start);
    if (g->mappings.len)
        dfp_reader_notice(
            g->in, "gperftools keeps addresses but no build ids, so names come only from the files given "
                   "with --binary, which must be the builds that ran");
    else
        dfp_reader_notice(g->in,
                          "it may be cut short: it has no memory map, so its addresses cannot be named");
}

static int holds_address(const void *address, const void *mapping)
{
    const struct mapping *m = mapping;
    return *(const uint64_t *)address < m->start ? -1 : *(const uint64_t *)address >= m->end;
}

static uint32_t frame_at(struct gperftools *g, uint64_t address)
{
    uint32_t *frame = dfp_map_slot(&g->frames, address, 0);

    if (*frame)
        return *frame;
    const struct mapping *mapping = g->mappings.len ? bsearch(&address, g->mappings.items, g->mappings.len,
                                                              sizeof *mapping, holds_address)
                                                    : NULL;
    if (!mapping)
        return *frame = dfp_reader_raw_frame(g->in, 0, address, 0);
    uint32_t module = dfp_profile_module(g->in->profile, (struct dfp_module){.path = mapping->path});
    return *frame = dfp_reader_raw_frame(g->in, module, address - mapping->start + mapping->file_offset,
                                         DFP_FRAME_FILE_OFFSET);
}

/* From `first_return` on, the addresses are return addresses, whose calls lie one byte before. */
static uint32_t take_stack(struct gperftools *g, uint32_t first_return)
{
    uint32_t stack = 0;

    for (uint32_t i = g->addresses.len; i-- > 0 && !g->in->failed;)
        stack = dfp_reader_stack(g->in, stack, frame_at(g, g->addresses.items[i] - (i >= first_return)));
    g->addresses.len = 0;
    return stack ? stack : dfp_reader_no_stack(g->in);
}

static void gperftools_deinit(struct gperftools *g)
{
    dfp_array_free(&g->mappings);
    dfp_map_free(&g->frames);
    dfp_array_free(&g->addresses);
}

/* ---- CPU: machine words ----
 *
 * The header is 0, 3, 0, the period in microseconds, 0. A record is a count, a depth and that many addresses.
 * The last is 0, 1, 0. */

struct words {
    struct dfp_cursor bytes;
    size_t size; /* 4 or 8 */
};

static uint64_t next_word(struct words *words)
{
    return words->size == 8 ? dfp_cursor_u64(&words->bytes) : dfp_cursor_u32(&words->bytes);
}

/* Gives the period, and leaves *words after the header; 0 when there is no such header. */
static uint64_t read_cpu_header(struct dfp_slice file, struct words *words)
{
    for (size_t size = 8; size >= 4; size /= 2) {
        uint64_t header[HEADER_WORDS];
        *words = (struct words){dfp_slice_cursor(file), size};
        for (size_t i = 0; i < HEADER_WORDS; i++)
            header[i] = next_word(words);
        if (!words->bytes.bad && !header[0] && header[1] == 3 && !header[2] && header[3] <= UINT32_MAX &&
            !header[4])
            return header[3];
    }
    return 0;
}

bool dfp_is_gperftools_cpu(struct dfp_slice file)
{
    return read_cpu_header(file, &(struct words){0});
}

/* Fills g->addresses, and gives the count; false after the last record, or when the file ends before it. */
static bool next_record(struct gperftools *g, struct words *words, uint64_t *count)
{
    *count = next_word(words);
    uint64_t depth = next_word(words);

    words->bytes.bad |= depth > dfp_cursor_left(&words->bytes) / words->size;
    g->addresses.len = 0;
    for (uint64_t i = 0; i < depth && !words->bytes.bad; i++) {
        uint64_t address = next_word(words);
        /* The leaf may come twice: from the signal's context, and from unwinding. */
        if (i != 1 || address != g->addresses.items[0])
            dfp_push(&g->addresses, address);
    }
    return !words->bytes.bad && (*count || depth != 1 || g->addresses.items[0]);
}

void dfp_read_gperftools_cpu(struct dfp_reader *in, struct dfp_slice file)
{
    struct gperftools g = {.in = in};
    struct words records;
    uint64_t period_us = read_cpu_header(file, &records), count;
    struct words end = records;

    while (next_record(&g, &end, &count))
        ;
    if (end.bytes.bad)
        dfp_reader_fail(in, -EBADMSG, "let the program exit, or call ProfilerStop",
                        "it is cut short, before the end of its samples");
    else
        read_memory_map(&g, dfp_slice_from(file, end.bytes.pos));
    uint32_t series = dfp_reader_series(in, dfp_weights[DFP_WEIGHT_CPU].name, DFP_UNIT_SAMPLES, 0);
    in->profile->series.items[series].period_ns = period_us * DFP_US;
    while (!in->failed && next_record(&g, &records, &count))
        dfp_reader_sample(in, series, (struct dfp_sample){.stack = take_stack(&g, 1)}, count);
    gperftools_deinit(&g);
}

/* ---- Heap: text ----
 *
 *     heap profile: OBJECTS: BYTES [ALLOCATED OBJECTS: ALLOCATED BYTES] @ KIND[/MEAN BYTES BETWEEN SAMPLES]
 *     OBJECTS: BYTES [ALLOCATED OBJECTS: ALLOCATED BYTES] @ ADDRESS...          one line a stack */

enum { LIVE_OBJECTS, LIVE_BYTES, ALLOCATED_OBJECTS, ALLOCATED_BYTES, COLUMNS };

struct heap {
    uint64_t totals[COLUMNS];
    long double mean_bytes; /* 0 when every allocation was recorded */
    uint32_t series[COLUMNS], columns;
};

/* Leaves in *line what follows the "@". */
static bool parse_figures(struct dfp_slice *line, uint64_t figures[COLUMNS])
{
    for (size_t i = 0; i < COLUMNS; i++)
        if (!dfp_slice_uint(take_until(line, ":[:]"[i]), 10, &figures[i]))
            return false;
    bool has_mark = memchr(line->text, '@', line->len) && !take_until(line, '@').len;
    *line = dfp_slice_trim(*line);
    return has_mark;
}

/* Leaves *lines after the header, and in *kind what follows its "@". */
static bool find_heap_header(struct dfp_lines *lines, struct heap *heap, struct dfp_slice *kind)
{
    for (int seen = 0; seen < LINES_TO_JUDGE && dfp_lines_next(lines, kind); seen += kind->len > 0) {
        if (!dfp_slice_starts(*kind, HEAP_HEADING))
            continue;
        *kind = dfp_slice_from(*kind, strlen(HEAP_HEADING));
        return parse_figures(kind, heap->totals);
    }
    return false;
}

bool dfp_is_gperftools_heap(struct dfp_slice file)
{
    return find_heap_header(&(struct dfp_lines){.rest = file}, &(struct heap){0}, &(struct dfp_slice){0});
}

/* The series have pprof's names. Only the heap profiler counts freed blocks; the allocator's own samples, of
 * the kinds "heap" and "heap_v2", may repeat the live figures in those columns, or leave them 0. */
static void add_heap_series(struct dfp_reader *in, struct heap *heap, struct dfp_slice rest)
{
    static const char *const names[COLUMNS] = {"inuse_objects", "inuse_space", "alloc_objects",
                                               "alloc_space"};
    struct dfp_slice kind = take_until(&rest, '/');
    bool complete = dfp_slice_is(kind, "heapprofile");
    uint64_t rate = 0;

    if (!complete && !dfp_slice_starts(kind, "growth") && !dfp_slice_is(kind, "heap") &&
        !dfp_slice_is(kind, "heap_v2") && !dfp_slice_is(kind, "heapz_v2"))
        dfp_reader_damaged(in, "its kind, '%.*s', is none that dfprof knows", DFP_QUOTE(kind));
    if (rest.len && !dfp_slice_uint(rest, 10, &rate))
        dfp_reader_damaged(in, "its sampling rate, '%.*s', is not a number", DFP_QUOTE(rest));
    rate /= dfp_slice_is(kind, "heap") ? 2 : 1; /* which states twice the mean */
    heap->mean_bytes = rate > 1 ? rate : 0;
    bool has_allocated = complete || (heap->totals[ALLOCATED_BYTES] &&
                                      heap->totals[ALLOCATED_BYTES] != heap->totals[LIVE_BYTES]);
    heap->columns = has_allocated ? COLUMNS : ALLOCATED_OBJECTS;
    for (uint32_t i = 0; i < heap->columns; i++)
        heap->series[i] = dfp_reader_series(in, names[i], i % 2 ? DFP_UNIT_BYTES : DFP_UNIT_COUNT,
                                            heap->mean_bytes > 0 ? DFP_SERIES_ESTIMATE : 0);
    in->profile->default_series = heap->series[LIVE_BYTES];
}

static bool parse_addresses(struct gperftools *g, struct dfp_slice text)
{
    for (g->addresses.len = 0; text.len;) {
        struct dfp_slice word = dfp_slice_word(&text);
        uint64_t address;
        if (!dfp_slice_starts(word, "0x") || !dfp_slice_uint(dfp_slice_from(word, 2), 16, &address))
            return false;
        dfp_push(&g->addresses, address);
    }
    return true;
}

/* Samples fall at random among the allocated bytes, so a block of size S is seen with the chance 1 - exp(-S /
 * mean). */
static void add_heap_stack(struct gperftools *g, const struct heap *heap, const uint64_t figures[COLUMNS])
{
    struct dfp_sample sample = {.stack = take_stack(g, 0)};

    for (uint32_t i = 0; i < heap->columns; i++) {
        long double objects = figures[i & ~1u], bytes = figures[i | 1];
        bool scaled = heap->mean_bytes > 0 && objects > 0 && bytes > 0;
        if (figures[i])
            dfp_reader_sample(
                g->in, heap->series[i], sample,
                truncl(figures[i] / (scaled ? -expm1l(-bytes / objects / heap->mean_bytes) : 1)));
    }
}

void dfp_read_gperftools_heap(struct dfp_reader *in, struct dfp_slice file)
{
    const char *map = memmem(file.text, file.len, MAP_HEADING, strlen(MAP_HEADING));
    struct dfp_slice map_text = dfp_slice_from(file, map ? (size_t)(map - file.text) : file.len),
                     line = {"", 0};
    struct dfp_lines lines = {.rest = {file.text, file.len - map_text.len}};
    struct gperftools g = {.in = in};
    struct heap heap = {0};

    find_heap_header(&lines, &heap, &line);
    add_heap_series(in, &heap, line);
    read_memory_map(&g, map_text);
    while (!in->failed && dfp_lines_next(&lines, &line)) {
        struct dfp_slice rest = line;
        uint64_t figures[COLUMNS];
        if (!line.len || *line.text == '#')
            continue;
        if (lines.unterminated && !map)
            dfp_reader_damaged(in, "it is cut short, in line %zu", lines.number);
        else if (!parse_figures(&rest, figures) || !parse_addresses(&g, rest))
            dfp_reader_damaged(in, "line %zu is not four figures and a stack: '%.*s'", lines.number,
                               DFP_QUOTE(line));
        else
            add_heap_stack(&g, &heap, figures);
    }
    gperftools_deinit(&g);
}
