#include "symbols/jit_names.h"

#include "base/clock.h"
#include "base/memory.h"
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

#include <unistd.h>

#define UNNAMED "[anonymous code]"

enum { READ_BYTES = 1 << 20, MAX_RECORD_BYTES = 128 << 20, COMPARED_BYTES = 64, MIN_SPAN_MS = 20 };

struct source {
    struct dfp_jit_code code;
    uint64_t used;                      /* bytes of the file */
    uint8_t last_bytes[COMPARED_BYTES]; /* before that; if they change, the file was begun again */
    uint32_t module;
};

/* What the files say was at an address. */
struct answer {
    struct dfp_jit_names *owner; /* NULL for nothing */
    enum dfp_jit_format format;
    uint32_t piece;
};

/* A frame that stands for the samples at one address over a span of time. It is a row of its own, which no
 * other span shares, so that a late name changes only those samples. */
struct span {
    uint64_t address, first_ns, last_ns;
    struct answer answer;
    uint32_t frame;
};

struct dfp_jit_names {
    struct dfp_jit_files *files;
    struct dfp_profile *tables;
    struct dfp_jit_names *parent;
    uint64_t forked_ns;

    struct source sources[DFP_JIT_FORMATS];
    struct dfp_jitdump dump;
    dfp_jit_growths growths;
    uint64_t read_for_ns; /* the files have been read as they were at this time, or later */
    uint64_t pieces_seen; /* by the last catching up, with the parents' */
    uint64_t news_ns;     /* the earliest time of a piece read since then */

    DFP_ARRAY(struct span) spans;
    struct dfp_map latest_spans; /* by address, from 1 */
    uint64_t first_ns;
};

struct dfp_jit_names *dfp_jit_names_open(struct dfp_jit_files *files, struct dfp_jit_names *parent,
                                         uint64_t forked_ns, struct dfp_profile *tables)
{
    struct dfp_jit_names *names = dfp_alloc(1, sizeof *names);

    *names = (struct dfp_jit_names){files, tables, parent, forked_ns, .news_ns = UINT64_MAX};
    return names;
}

void dfp_jit_names_close(struct dfp_jit_names *names)
{
    if (!names)
        return;
    for (int format = 0; format < DFP_JIT_FORMATS; format++)
        dfp_jit_code_deinit(&names->sources[format].code);
    dfp_array_free(&names->growths);
    dfp_array_free(&names->spans);
    dfp_map_free(&names->latest_spans);
    free(names);
}

/* ---- Reading the files ---- */

/* Notes the bytes that the source has read last, and tells whether they are still the same. */
static bool continues(struct source *source, int fd)
{
    uint8_t now[COMPARED_BYTES] = {0};
    size_t len = DFP_MIN(source->used, sizeof now);
    bool same = pread(fd, now, len, (off_t)(source->used - len)) == (ssize_t)len &&
                !memcmp(now, source->last_bytes, sizeof now);

    memcpy(source->last_bytes, now, sizeof now);
    return same;
}

static void read_growth(struct dfp_jit_names *names, const struct dfp_jit_growth *growth, int fd)
{
    struct source *source = &names->sources[growth->format];
    bool is_dump = growth->format == DFP_JITDUMP;
    struct dfp_buffer block = {0};

    if (!continues(source, fd)) { /* as a JVM does each time that it is asked for its map */
        source->used = 0;
        names->dump = is_dump ? (struct dfp_jitdump){0} : names->dump;
    }
    for (size_t room = READ_BYTES; source->used < growth->size && room <= MAX_RECORD_BYTES;) {
        size_t wanted = DFP_MIN(room, growth->size - source->used);
        ssize_t len = pread(fd, dfp_buffer_room(&block, wanted), wanted, (off_t)source->used);
        struct dfp_cursor bytes = {.data = block.data, .len = (size_t)DFP_MAX(len, 0)};
        size_t used = is_dump ? dfp_jitdump_read(&names->dump, bytes, growth->when, &source->code)
                              : dfp_perf_map_read(bytes, growth->when, &source->code);
        if (!used && bytes.len < room)
            break;
        room = used ? room : 2 * room;
        source->used += used;
    }
    continues(source, fd);
    dfp_buffer_free(&block);
}

static void read_news(struct dfp_jit_names *names, uint64_t time_ns)
{
    if (time_ns <= names->read_for_ns)
        return;
    names->read_for_ns = time_ns;
    dfp_jit_files_watch(names->files, time_ns);
    dfp_jit_files_take(names->files, &names->growths);
    dfp_each (growth, &names->growths) {
        const struct dfp_jit_code *code = &names->sources[growth->format].code;
        uint32_t known = code->pieces.len;
        int fd = dfp_jit_file_open(names->files, growth->format);
        if (fd < 0)
            continue;
        read_growth(names, growth, fd);
        close(fd);
        for (; known < code->pieces.len; known++)
            names->news_ns = DFP_MIN(names->news_ns, code->pieces.items[known].when.after_ns);
    }
}

/* ---- Frames ---- */

static const struct dfp_jit_piece *piece_of(struct answer answer)
{
    return &answer.owner->sources[answer.format].code.pieces.items[answer.piece - 1];
}

/* A jitdump goes before a map, since it has lines, and a process before its parents. A piece that was listed
 * only later counts when nothing else does. */
static struct answer look_up(struct dfp_jit_names *names, uint64_t address, uint64_t time_ns)
{
    const struct answer nothing = {0};
    struct answer later = nothing;
    bool may_have_replaced = false;

    for (; names; time_ns = DFP_MIN(time_ns, names->forked_ns), names = names->parent) {
        read_news(names, time_ns);
        for (enum dfp_jit_format format = 0; format < DFP_JIT_FORMATS; format++) {
            struct answer found = {names, format,
                                   dfp_jit_code_find(&names->sources[format].code, address, time_ns)};
            if (found.piece == DFP_JIT_CONTESTED)
                return nothing;
            if (!found.piece)
                continue;
            bool is_certain = piece_of(found)->when.by_ns <= time_ns;
            bool is_possible = is_certain || piece_of(found)->when.after_ns < time_ns;
            if (is_possible && may_have_replaced && later.owner != names)
                return nothing; /* it may be the parent's code or the child's */
            if (is_certain)
                return found;
            if (!later.owner || (!may_have_replaced && is_possible)) {
                later = found;
                may_have_replaced = is_possible;
            }
        }
    }
    return later;
}

static bool is_same(struct answer a, struct answer b)
{
    return a.owner == b.owner && a.format == b.format && a.piece == b.piece;
}

static uint32_t add_module(struct dfp_profile *tables, const char *path, enum dfp_symbol_status status,
                           const char *note)
{
    struct dfp_module module = {.path = dfp_profile_text(tables, path), .symbols = status};

    module.note = dfp_profile_text(tables, note);
    return dfp_profile_module(tables, module);
}

static uint32_t text_of(struct dfp_profile *tables, const struct dfp_jit_code *code, uint32_t string)
{
    struct dfp_interned text = dfp_interned(&code->strings, string);
    return dfp_profile_text_n(tables, text.text, text.len);
}

static void describe(struct answer answer, struct dfp_function *function, struct dfp_frame *frame)
{
    struct dfp_profile *tables = answer.owner->tables;
    struct source *source = &answer.owner->sources[answer.format];
    const struct dfp_jit_piece *piece = piece_of(answer);
    const struct dfp_jit_line *line = dfp_jit_code_line(&source->code, piece, frame->address);

    if (!source->module)
        source->module =
            add_module(tables, dfp_jit_file_path(answer.owner->files, answer.format), DFP_SYMBOLS_TABLE,
                       answer.format == DFP_JITDUMP ? "a JIT's dump" : "a JIT's map");
    function->module = source->module;
    function->name = text_of(tables, &source->code, piece->name);
    if (piece->line_count) {
        tables->modules.items[source->module].symbols = DFP_SYMBOLS_DEBUG;
        function->file = text_of(tables, &source->code, source->code.lines.items[piece->first_line].file);
    }
    if (line && line->file) {
        frame->file = text_of(tables, &source->code, line->file);
        frame->line = line->line;
    }
}

static uint32_t add_frame(struct dfp_profile *tables, uint64_t address, struct answer answer)
{
    struct dfp_function function = {.flags = DFP_FUNCTION_JIT};
    struct dfp_frame frame = {.address = address};

    if (answer.owner) {
        describe(answer, &function, &frame);
    } else {
        function.name = dfp_profile_text(tables, UNNAMED);
        function.module = add_module(tables, UNNAMED, DFP_SYMBOLS_MISSING,
                                     "generated code that no perf map or jitdump names");
        function.flags |= DFP_FUNCTION_UNRESOLVED;
    }
    frame.function = dfp_profile_function(tables, function);
    return dfp_push(&tables->frames, frame);
}

/* Records that are still in the runtime's buffer may put two functions within one span, which then gets
 * neither name. Short spans keep that loss small, and letting them grow with the run keeps them few. */
static bool is_full(struct dfp_jit_names *names, const struct span *span, uint64_t time_ns)
{
    return !span->answer.owner &&
           time_ns > span->first_ns + MIN_SPAN_MS * DFP_MS +
                         (DFP_MAX(span->first_ns, names->first_ns) - names->first_ns) / 8 &&
           dfp_jit_file_path(names->files, DFP_JITDUMP);
}

uint32_t dfp_jit_names_frame(struct dfp_jit_names *names, uint64_t address, uint64_t time_ns)
{
    struct answer answer = look_up(names, address, time_ns);
    uint32_t *latest = dfp_map_slot(&names->latest_spans, address, 0);
    struct span *span = *latest ? &names->spans.items[*latest - 1] : NULL;

    names->first_ns = names->first_ns ? names->first_ns : time_ns;
    if (!span || !is_same(span->answer, answer) || is_full(names, span, time_ns)) {
        *latest = 1 + dfp_push(&names->spans, (struct span){address, time_ns, time_ns, answer,
                                                            add_frame(names->tables, address, answer)});
        span = dfp_last(&names->spans);
    }
    span->first_ns = DFP_MIN(span->first_ns, time_ns);
    span->last_ns = DFP_MAX(span->last_ns, time_ns);
    return span->frame;
}

static uint32_t name_of(struct answer answer)
{
    const struct dfp_jit_code *code = answer.owner ? &answer.owner->sources[answer.format].code : NULL;
    return code ? text_of(answer.owner->tables, code, piece_of(answer)->name) : 0;
}

/* The span keeps its frame for a further late name, but no later sample may use that frame. */
static void reconsider(struct dfp_jit_names *names, struct span *span)
{
    struct answer answer = look_up(names, span->address, span->last_ns);

    if (name_of(answer) != name_of(look_up(names, span->address, span->first_ns)))
        answer = (struct answer){0};
    if (is_same(answer, span->answer))
        return;
    span->answer = answer;
    dfp_push(&names->tables->late_names,
             (struct dfp_late_name){span->frame, add_frame(names->tables, span->address, answer)});
    dfp_map_remove(&names->latest_spans, span->address, 0);
}

/* Reads the files of a process and of its parents, and counts their pieces. */
static uint64_t read_lineage(struct dfp_jit_names *names, uint64_t now_ns)
{
    uint64_t pieces = 0;

    for (; names; names = names->parent) {
        read_news(names, now_ns);
        pieces += names->sources[DFP_JITDUMP].code.pieces.len + names->sources[DFP_PERF_MAP].code.pieces.len;
    }
    return pieces;
}

void dfp_jit_names_catch_up(struct dfp_jit_names *names)
{
    uint64_t pieces = read_lineage(names, dfp_now_ns());

    if (pieces == names->pieces_seen)
        return;
    dfp_each (span, &names->spans)
        if (span->answer.owner != names || span->last_ns >= names->news_ns)
            reconsider(names, span);
    names->pieces_seen = pieces;
    names->news_ns = UINT64_MAX;
}
