#include "symbols/jitdump.h"

#include "base/memory.h"

#define V8_PADDING UINT32_C(0xdeadbeef)

enum { MAGIC = 0x4a695444, HEADER_BYTES = 40, PREFIX_BYTES = 16, COUNTS_CYCLES = 1 };
enum { MAX_CODE_BYTES = 64 << 20, FREED_BYTES = 16 };
enum { CODE_LOAD, CODE_MOVE, DEBUG_INFO };

/* perf puts each piece of code into an ELF file, after a header of this size. V8 and LLVM add it to the
 * addresses of their lines. */
enum { ELF_HEADER_BYTES = 64 };

static bool read_header(struct dfp_jitdump *dump, struct dfp_cursor *bytes)
{
    uint32_t magic = dfp_cursor_u32(bytes);
    dfp_cursor_bytes(bytes, 4); /* the version */
    uint32_t size = dfp_cursor_u32(bytes);
    dfp_cursor_bytes(bytes, 4); /* the machine */
    dump->from_v8 = dfp_cursor_u32(bytes) == V8_PADDING;
    dfp_cursor_bytes(bytes, 12); /* the pid and the time */
    dump->has_times = !(dfp_cursor_u64(bytes) & COUNTS_CYCLES);
    dump->refused = !bytes->bad && (magic != MAGIC || size < HEADER_BYTES);
    return dump->header_read = !dump->refused && dfp_cursor_bytes(bytes, size - HEADER_BYTES);
}

static int by_offset(const void *left, const void *right)
{
    const struct dfp_jit_line *a = left, *b = right;
    return a->offset != b->offset ? DFP_ORDER(a->offset, b->offset) : DFP_ORDER(a->line, b->line);
}

/* V8 11 frees a file's name before it writes it, so that its first bytes are rubbish and may hold NULs. Such
 * a name ends where the next line's address follows, or else the record's padding. */
static struct dfp_cursor read_file_name(const struct dfp_jitdump *dump, struct dfp_cursor *record,
                                        bool is_last)
{
    struct dfp_cursor name = *record;

    for (dfp_cursor_text(record); dump->from_v8 && dfp_cursor_left(record); dfp_cursor_text(record)) {
        struct dfp_cursor next = *record;
        uint64_t word = dfp_cursor_uint(&next, DFP_MIN(dfp_cursor_left(record), sizeof word));
        if (is_last ? !word && !dfp_cursor_left(&next) : word - dump->lines_start <= MAX_CODE_BYTES)
            break;
    }
    return dfp_cursor_slice(&name, record->pos - name.pos - 1);
}

/* The file that V8 meant: the function's own, if what is left of the name agrees with it. 0 when unknown. The
 * function's name is "JS:*name FILE:LINE:COLUMN". */
static uint32_t mend_file_name(struct dfp_jit_code *code, uint32_t file, uint32_t function)
{
    struct dfp_interned given = dfp_interned(&code->strings, file),
                        name = dfp_interned(&code->strings, function);
    const char *end = memrchr(name.text, ':', name.len);

    end = end ? memrchr(name.text, ':', (size_t)(end - name.text)) : NULL;
    if (end && given.len > FREED_BYTES && given.len < (size_t)(end - name.text) &&
        *(end - given.len - 1) == ' ' &&
        !memcmp(end - given.len + FREED_BYTES, given.text + FREED_BYTES, given.len - FREED_BYTES))
        return dfp_intern(&code->strings, end - given.len, given.len);
    return strlen(given.text) == given.len ? file : 0;
}

static void read_lines(struct dfp_jitdump *dump, struct dfp_cursor record, struct dfp_jit_code *code)
{
    uint32_t file = 0;

    if (dump->lines_start) /* their code never came */
        code->lines.len = dump->first_line;
    dump->lines_start = dfp_cursor_u64(&record);
    dump->first_line = code->lines.len;
    for (uint64_t count = dfp_cursor_u64(&record); count && dump->lines_start; count--) {
        uint64_t offset = dfp_cursor_u64(&record) - dump->lines_start;
        uint32_t line = dfp_cursor_u32(&record);
        dfp_cursor_bytes(&record, 4); /* the column */
        struct dfp_cursor name = read_file_name(dump, &record, count == 1);
        if (record.bad)
            break;
        if (name.len != 1 || *name.data != 0xff) /* which stands for the file before */
            file = dfp_intern(&code->strings, name.data, name.len);
        if (offset <= UINT32_MAX && line <= INT32_MAX)
            dfp_push(&code->lines, (struct dfp_jit_line){(uint32_t)offset, line, file});
    }
}

static void take_lines(struct dfp_jitdump *dump, struct dfp_jit_piece *piece, struct dfp_jit_code *code)
{
    if (!dump->lines_start || dump->lines_start != piece->start || dump->first_line == code->lines.len)
        return;
    struct dfp_jit_line *lines = code->lines.items + dump->first_line;
    piece->first_line = dump->first_line;
    piece->line_count = code->lines.len - dump->first_line;
    dump->lines_start = 0;
    qsort(lines, piece->line_count, sizeof *lines, by_offset);

    bool shifted = lines->offset >= ELF_HEADER_BYTES && (dump->from_v8 || lines->offset == ELF_HEADER_BYTES ||
                                                         lines[piece->line_count - 1].offset > piece->size);
    for (struct dfp_jit_line *line = lines; line < lines + piece->line_count; line++) {
        line->offset -= shifted ? ELF_HEADER_BYTES : 0;
        line->file = dump->from_v8 ? mend_file_name(code, line->file, piece->name) : line->file;
    }
}

static void read_load(struct dfp_jitdump *dump, struct dfp_cursor record, struct dfp_interval when,
                      struct dfp_jit_code *code)
{
    dfp_cursor_bytes(&record, 16); /* pid, tid, and the address again */
    uint64_t start = dfp_cursor_u64(&record), size = dfp_cursor_u64(&record);
    dfp_cursor_bytes(&record, 8); /* its number */
    const char *name = dfp_cursor_text(&record);

    if (record.bad || size > UINT32_MAX)
        return;
    struct dfp_jit_piece piece = {start, (uint32_t)size, dfp_intern(&code->strings, name, strlen(name)),
                                  .when = when};
    take_lines(dump, &piece, code);
    dfp_jit_code_add(code, piece);
}

static void read_move(struct dfp_cursor record, struct dfp_interval when, struct dfp_jit_code *code)
{
    dfp_cursor_bytes(&record, 16);
    uint64_t old_start = dfp_cursor_u64(&record), new_start = dfp_cursor_u64(&record);
    uint32_t id = record.bad ? 0 : dfp_jit_code_find(code, old_start, when.by_ns);

    if (!id || id == DFP_JIT_CONTESTED || code->pieces.items[id - 1].start != old_start)
        return;
    struct dfp_jit_piece moved = code->pieces.items[id - 1];
    moved.start = new_start;
    moved.when = when;
    dfp_jit_code_add(code, moved);
}

size_t dfp_jitdump_read(struct dfp_jitdump *dump, struct dfp_cursor bytes, struct dfp_interval when,
                        struct dfp_jit_code *code)
{
    if (!dump->header_read && !dump->refused && !read_header(dump, &bytes) && !dump->refused)
        return 0;
    while (!dump->refused) {
        size_t used = bytes.pos;
        uint32_t type = dfp_cursor_u32(&bytes), size = dfp_cursor_u32(&bytes);
        uint64_t time_ns = dfp_cursor_u64(&bytes);
        dump->refused = !bytes.bad && size < PREFIX_BYTES;
        struct dfp_cursor record = dfp_cursor_slice(&bytes, size - PREFIX_BYTES);
        if (record.bad || !record.data)
            return used;

        /* A time after the record was written is from another clock. */
        bool timed = dump->has_times && time_ns && time_ns <= when.by_ns;
        struct dfp_interval happened = timed ? (struct dfp_interval){time_ns, time_ns} : when;
        if (type == CODE_LOAD)
            read_load(dump, record, happened, code);
        else if (type == CODE_MOVE)
            read_move(record, happened, code);
        else if (type == DEBUG_INFO)
            read_lines(dump, record, code);
    }
    return bytes.len;
}
