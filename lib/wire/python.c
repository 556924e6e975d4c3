#include "wire/python.h"

#include <string.h>

/* The same in every known version. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, BYTES_DATA = 32, STRING_STATE = 32 };
enum { STRING_WIDTH_SHIFT = 2, STRING_COMPACT = 0x20, STRING_ASCII = 0x40 };
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_EVALUATOR = 3, REFERENCE_TAGS = 3 };

enum { THREAD_STATE_BYTES = 512, FRAME_BYTES = 104, CODE_BYTES = 200, PIECE_BYTES = 256 };

/* These bound the time that one sample takes, whatever the memory holds. */
enum { STEP_LIMIT = 20000, LINE_TABLE_BUDGET_BYTES = 256 * 1024 };

/* The most that a frame takes, and then the two items that must still fit. */
enum { ROOM_FOR_A_FRAME = 1 + sizeof(struct dfp_python_frame) + 2 * (size_t)DFP_PYTHON_TEXT_LIMIT + 1 + 9 };

const struct dfp_python_layout *dfp_python_layout(uint64_t version)
{
    enum { RELEASE_CANDIDATE = 0xc };
    static const struct dfp_python_layout layouts[] = {
        {10, 32, 0, 8, {8, 0, 24, 48}, {0, 8}, {24, 32, 96, 0}, {112, 104, 40, 120, 0, 0}, 48, 72},
        {11, 40, 0, 16, {8, 160, 0, 56}, {8, 16}, {48, 32, 56, 69}, {128, 112, 72, 136, 168, 184}, 48, 72},
        {12, 40, 0, 72, {8, 144, 0, 56}, {0, 8}, {8, 0, 56, 70}, {128, 112, 68, 136, 176, 192}, 40, 56},
        {13, 40, 64, 72, {8, 160, 72, 0}, {0, 0}, {8, 0, 56, 70}, {128, 112, 68, 136, 184, 200}, 40, 56},
        {14, 40, 64, 72, {8, 160, 72, 0}, {0, 0}, {8, 0, 56, 74}, {128, 112, 68, 136, 192, 208}, 40, 56}};

    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (version >> 16 == 0x300u + (unsigned)layouts[i].minor && (version >> 4 & 15) >= RELEASE_CANDIDATE)
            return &layouts[i];
    return NULL;
}

/* Failure sticks, and what could not be read is zero, which ends every chain. */
struct walk {
    struct dfp_python_memory *memory;
    const struct dfp_python_layout *layout;
    uint8_t *at, *end;
    uint32_t steps, frames;
    uint64_t line_table_bytes;
    bool bad, cut;
    /* Of the frame written last. The thread stands still, so within one walk equal addresses are equal
     * things. */
    uint64_t name, file, code;
    int64_t instruction;
    uint32_t line;
    uint64_t fetched_code; /* the address of what is in `code_object` */
    uint8_t code_object[CODE_BYTES];
};

static void fetch(struct walk *w, void *to, uint64_t address, size_t len)
{
    w->bad = w->bad || !w->memory->read(w->memory, to, address, len);
    if (w->bad)
        memset(to, 0, len);
}

static uint64_t fetch_word(struct walk *w, uint64_t address)
{
    uint64_t word;

    fetch(w, &word, address, sizeof word);
    return word;
}

static uint64_t word_at(const uint8_t *object, size_t offset)
{
    uint64_t word;

    memcpy(&word, object + offset, sizeof word);
    return word;
}

static int32_t int_at(const uint8_t *object, size_t offset)
{
    int32_t number;

    memcpy(&number, object + offset, sizeof number);
    return number;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* ---- Strings ---- */

/* A file name's bytes that were not UTF-8 are kept as the surrogates from U+DC80. */
static uint8_t *put_utf8(uint8_t *to, uint32_t letter)
{
    int more = letter < 0x80 || letter >> 7 == 0xdc80 >> 7 ? 0
               : letter < 0x800                            ? 1
               : letter < 0x10000                          ? 2
                                                           : 3;

    *to++ = (uint8_t)(more ? 0xff80 >> more | letter >> 6 * more : letter);
    while (more--)
        *to++ = (uint8_t)(0x80 | (letter >> 6 * more & 0x3f));
    return to;
}

static void put_wide_text(struct walk *w, uint64_t address, uint64_t count, size_t width)
{
    const uint8_t *limit = w->at + DFP_PYTHON_TEXT_LIMIT - sizeof(uint32_t);

    for (uint64_t i = 0; i < count && w->at < limit && !w->bad; i++) {
        uint32_t letter = 0;
        fetch(w, &letter, address + i * width, width);
        w->at = put_utf8(w->at, letter);
    }
}

/* Gives its length, which is 0 for a string of a subclass. */
static uint16_t put_text(struct walk *w, uint64_t string, uint64_t *last)
{
    uint8_t header[STRING_STATE + 1], *start = w->at;

    if (string == *last && string)
        return DFP_PYTHON_AS_BEFORE;
    *last = string;
    fetch(w, header, string, sizeof header);

    uint64_t count = least(word_at(header, OBJECT_SIZE), DFP_PYTHON_TEXT_LIMIT);
    size_t width = header[STRING_STATE] >> STRING_WIDTH_SHIFT & 7;
    if (!(header[STRING_STATE] & STRING_COMPACT) || width > sizeof(uint32_t))
        return 0;
    if (header[STRING_STATE] & STRING_ASCII) {
        fetch(w, w->at, string + w->layout->ascii_text, count);
        w->at += count;
    } else {
        put_wide_text(w, string + w->layout->wide_text, count, width);
    }
    return (uint16_t)(w->at - start);
}

/* ---- Lines ---- */

struct line_table {
    struct walk *walk;
    uint64_t address, left;
    const uint8_t *at, *end;
    uint8_t piece[PIECE_BYTES];
};

static bool refill(struct line_table *table)
{
    size_t len = least(table->left, PIECE_BYTES);

    fetch(table->walk, table->piece, table->address, len);
    table->address += len;
    table->left -= len;
    table->at = table->piece;
    table->end = table->piece + len;
    table->walk->line_table_bytes += len;
    return len && !table->walk->bad && table->walk->line_table_bytes < LINE_TABLE_BUDGET_BYTES;
}

/* -1 at its end. */
static inline int next_byte(struct line_table *table)
{
    if (table->at == table->end && !refill(table)) {
        table->at = table->end;
        return -1;
    }
    return *table->at++;
}

/* 3.10 has pairs of bytes: how many bytes of code, and how far their line is from the one before. */
static int64_t line_by_pairs(struct line_table *table, int64_t line, int64_t instruction)
{
    enum { NO_LINE = 0x80 };

    for (int64_t past = 0, bytes, step; (bytes = next_byte(table)) >= 0 && (step = next_byte(table)) >= 0;) {
        line += step == NO_LINE ? 0 : (int8_t)step;
        if ((past += bytes) > 2 * instruction)
            return step == NO_LINE ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, lowest first, with the sign in the lowest bit. */
static int64_t signed_varint(struct line_table *table)
{
    int64_t value = 0;

    for (int shift = 0, byte = 0x40; byte & 0x40 && shift < 36 && (byte = next_byte(table)) >= 0; shift += 6)
        value |= (int64_t)(byte & 0x3f) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11 only the first byte of an entry has its top bit set. It gives the entry's form and how many code
 * units it covers. The forms up to SAME_LINE stay on their line. */
static int64_t line_by_locations(struct line_table *table, int64_t line, int64_t instruction)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };

    for (int64_t past = 0, byte; (byte = next_byte(table)) >= 0;) {
        if (!(byte & 0x80))
            continue;
        int64_t form = byte >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            line += signed_varint(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        if ((past += (byte & 7) + 1) > instruction)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

static uint32_t line_of(struct walk *w, const uint8_t *code, int64_t instruction)
{
    uint64_t bytes = word_at(code, w->layout->code.line_table);
    int64_t line = int_at(code, w->layout->code.first_line);
    struct line_table table;

    table.walk = w;
    table.address = bytes + BYTES_DATA;
    table.left = fetch_word(w, bytes + OBJECT_SIZE);
    table.at = table.end = table.piece;
    if (instruction >= 0)
        line = (w->layout->minor == 10 ? line_by_pairs : line_by_locations)(&table, line, instruction);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

/* ---- Frames ---- */

static void put_item(struct walk *w, enum dfp_python_item item, const void *fields, size_t len)
{
    *w->at++ = (uint8_t)item;
    memcpy(w->at, fields, len);
    w->at += len;
}

static void put_frame(struct walk *w, uint64_t address, const uint8_t *code, int64_t instruction)
{
    struct dfp_python_frame frame = {.first_line = (uint32_t)int_at(code, w->layout->code.first_line)};
    uint8_t *fields = w->at + 1;

    if (address != w->code || instruction != w->instruction)
        w->line = line_of(w, code, instruction);
    w->code = address;
    w->instruction = instruction;
    frame.line = w->line;
    put_item(w, DFP_PYTHON_FRAME, &frame, sizeof frame);
    frame.name_bytes = put_text(w, word_at(code, w->layout->code.name), &w->name);
    frame.file_bytes = put_text(w, word_at(code, w->layout->code.file), &w->file);
    memcpy(fields, &frame, sizeof frame);
    w->frames++;
}

/* As in CPython's own tracebacks, a frame that has not reached its first real instruction is left out. That
 * also hides the interpreter's shims. */
static void take_frame(struct walk *w, const uint8_t *frame)
{
    const struct dfp_python_layout *layout = w->layout;
    uint64_t address = word_at(frame, layout->frame.code) & ~(uint64_t)REFERENCE_TAGS;
    const uint8_t *code = w->code_object;

    if (!w->cut && (w->end - w->at < ROOM_FOR_A_FRAME || w->frames == DFP_PYTHON_FRAME_LIMIT)) {
        put_item(w, DFP_PYTHON_CUT, "", 0);
        w->cut = true;
    }
    if (w->cut)
        return;
    if (address != w->fetched_code || !address)
        fetch(w, w->code_object, w->fetched_code = address,
              layout->minor == 10 ? layout->code.line_table + sizeof address
                                  : layout->code.first_traceable + sizeof(int32_t));
    if ((w->bad |= word_at(code, OBJECT_TYPE) != w->memory->code_type))
        return;
    if (layout->minor == 10) {
        put_frame(w, address, code, int_at(frame, layout->frame.instruction));
        return;
    }
    int64_t instruction =
        (int64_t)(word_at(frame, layout->frame.instruction) - address - layout->code.instructions) / 2;
    w->bad |= instruction < -1 || instruction > (int64_t)word_at(code, OBJECT_SIZE);
    if (!w->bad && (frame[layout->frame.owner] == OWNED_BY_GENERATOR ||
                    instruction >= int_at(code, layout->code.first_traceable)))
        put_frame(w, address, code, instruction);
}

static void fetch_frame(struct walk *w, uint8_t *frame, uint64_t address)
{
    w->bad |= ++w->steps > STEP_LIMIT;
    fetch(w, frame, address,
          w->layout->minor == 10 ? w->layout->frame.instruction + sizeof(int32_t)
                                 : w->layout->frame.owner + 1u);
}

static void end_run(struct walk *w, uint64_t stack_address)
{
    w->bad |= w->end - w->at < (ptrdiff_t)(2 + sizeof stack_address);
    if (!w->bad)
        put_item(w, DFP_PYTHON_RUN_END, &stack_address, sizeof stack_address);
}

/* Up to 3.11 the evaluators have a chain of their own, which ends at a root inside the thread state. In 3.10
 * each runs one frame. In 3.11 each runs those down to the one that its caller is at. */
static void walk_by_c_frames(struct walk *w, uint64_t thread_state)
{
    const struct dfp_python_layout *layout = w->layout;
    uint64_t c_frame = fetch_word(w, thread_state + layout->thread.c_frame);
    uint64_t address = fetch_word(w, layout->minor == 10 ? thread_state + layout->thread.frame
                                                         : c_frame + layout->c_frame.frame);
    uint8_t frame[FRAME_BYTES];

    while (!w->cut && !w->bad && c_frame - thread_state >= THREAD_STATE_BYTES) {
        uint64_t outer = fetch_word(w, c_frame + layout->c_frame.previous);
        uint64_t callers = layout->minor == 10 ? 0 : fetch_word(w, outer + layout->c_frame.frame);
        w->bad |= ++w->steps > STEP_LIMIT || (layout->minor == 10 && !address);
        for (bool more = address != callers; more && !w->bad && !w->cut;
             more = layout->minor > 10 && address != callers) {
            fetch_frame(w, frame, address);
            take_frame(w, frame);
            address = word_at(frame, layout->frame.previous);
        }
        end_run(w, c_frame);
        c_frame = outer;
    }
    w->bad |= address && !w->cut;
}

/* From 3.12 each evaluator links a frame of its own, on the native stack, below those that it runs. */
static void walk_by_entry_frames(struct walk *w, uint64_t thread_state)
{
    const struct dfp_python_layout *layout = w->layout;
    uint64_t address =
        fetch_word(w, layout->thread.c_frame
                          ? fetch_word(w, thread_state + layout->thread.c_frame) + layout->c_frame.frame
                          : thread_state + layout->thread.frame);
    uint8_t frame[FRAME_BYTES];
    bool in_a_run = false;

    for (; address && (in_a_run || !w->cut); address = word_at(frame, layout->frame.previous)) {
        fetch_frame(w, frame, address);
        in_a_run = frame[layout->frame.owner] < OWNED_BY_EVALUATOR;
        if (in_a_run)
            take_frame(w, frame);
        else
            end_run(w, address);
    }
    w->bad |= in_a_run;
}

size_t dfp_python_read_frames(struct dfp_python_memory *memory, uint64_t thread_state, uint8_t *out,
                              size_t room)
{
    struct walk w = {.memory = memory, .layout = memory->layout, .at = out, .end = out + room};

    if (room < ROOM_FOR_A_FRAME)
        return 0;
    (w.layout->minor < 12 ? walk_by_c_frames : walk_by_entry_frames)(&w, thread_state);
    return w.bad ? 0 : (size_t)(w.at - out);
}
