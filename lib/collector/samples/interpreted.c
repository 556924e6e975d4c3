#include "collector/samples/interpreted.h"

#include "base/cursor.h"
#include "wire/python.h"

struct merge {
    struct dfp_interleaving *stack;
    struct dfp_cursor in;
    dfp_u32_array merged, run;
    uint32_t next_native; /* those before it are in `merged`, or replaced */
    bool added, cut;
    char name[DFP_PYTHON_TEXT_LIMIT + 1], file[DFP_PYTHON_TEXT_LIMIT + 1]; /* of the last frame */
};

struct dfp_location dfp_python_location(struct dfp_binaries *binaries, const char *function, const char *file,
                                        uint32_t first_line, uint32_t line)
{
    return dfp_binaries_interpreted(binaries, "[python]",
                                    &(struct dfp_interpreted_line){function, file, first_line, line});
}

static void take_text(struct dfp_cursor *in, size_t len, char *copy)
{
    if (len == DFP_PYTHON_AS_BEFORE)
        return;
    in->bad |= len > DFP_PYTHON_TEXT_LIMIT;
    const uint8_t *text = dfp_cursor_bytes(in, len);
    if (!text)
        return;
    memcpy(copy, text, len);
    copy[len] = '\0';
}

static void take_frame(struct merge *m)
{
    struct dfp_python_frame frame;
    const uint8_t *fields = dfp_cursor_bytes(&m->in, sizeof frame);

    if (!fields)
        return;
    memcpy(&frame, fields, sizeof frame);
    take_text(&m->in, frame.name_bytes, m->name);
    take_text(&m->in, frame.file_bytes, m->file);
    m->in.bad |= m->merged.len + m->run.len >= DFP_MAX_FRAMES;
    if (!m->in.bad)
        dfp_push(&m->run,
                 dfp_unwinder_intern(m->stack->unwinder,
                                     dfp_python_location(m->stack->binaries, *m->name ? m->name : "[unnamed]",
                                                         m->file, frame.first_line, frame.line)));
}

static void keep_native_up_to(struct merge *m, uint32_t past)
{
    for (; m->next_native < past; m->next_native++)
        dfp_push(&m->merged, m->stack->locations->items[m->next_native]);
}

/* The native frame that owns an address, or the number of frames if none does. */
static uint32_t owner_of(const struct merge *m, uint64_t address)
{
    const dfp_u64_array *pointers = m->stack->stack_pointers;

    for (uint32_t i = m->next_native; i + 1 < pointers->len && i < m->stack->locations->len; i++)
        if (address >= pointers->items[i] && address < pointers->items[i + 1])
            return i;
    return m->stack->locations->len;
}

/* Under `-X perf` the evaluator is called by a stub that is named after the same Python function. */
static bool is_trampoline(const struct merge *m, uint32_t native)
{
    const dfp_u32_array *locations = m->stack->locations;

    return native < locations->len &&
           dfp_unwinder_location(m->stack->unwinder, locations->items[native]).kind == DFP_KIND_JIT;
}

/* False when the run is not on this stack, and so neither are those after it. */
static bool place_run(struct merge *m, uint64_t address)
{
    const dfp_u64_array *pointers = m->stack->stack_pointers;
    uint32_t depth = m->stack->locations->len, evaluator = owner_of(m, address);

    if (evaluator < depth) {
        keep_native_up_to(m, evaluator);
        if (m->run.len)
            m->next_native += is_trampoline(m, evaluator + 1) ? 2 : 1;
    } else if (!m->stack->is_whole && pointers->len == depth && depth && address >= *dfp_last(pointers)) {
        /* The native stack was cut before this run. Its last frame may be the evaluator's, unless it is the
         * leaf. */
        keep_native_up_to(m, depth > 1 ? depth - 1 : 1);
        m->next_native = depth;
    } else {
        return false;
    }
    dfp_each (location, &m->run)
        dfp_push(&m->merged, *location);
    m->added |= m->run.len > 0;
    m->run.len = 0;
    return true;
}

static void take_items(struct merge *m)
{
    for (bool more = true; more && dfp_cursor_left(&m->in) && !m->in.bad;) {
        uint8_t item = dfp_cursor_u8(&m->in);
        if (item == DFP_PYTHON_FRAME) {
            take_frame(m);
        } else if (item == DFP_PYTHON_CUT) {
            m->cut = true;
        } else if (item == DFP_PYTHON_RUN_END) {
            bool placed = place_run(m, dfp_cursor_u64(&m->in));
            m->cut &= placed;
            more = placed && !m->cut;
        } else {
            m->in.bad = true;
        }
    }
}

bool dfp_interleave_python(struct dfp_interleaving *stack, const uint8_t *items, size_t bytes)
{
    struct merge m = {.stack = stack, .in = {.data = items, .len = bytes}};

    take_items(&m);
    bool fits = m.added && !m.in.bad;
    if (fits) {
        if (!m.cut)
            keep_native_up_to(&m, stack->locations->len);
        stack->is_whole &= !m.cut;
        dfp_u32_array native = *stack->locations;
        *stack->locations = m.merged;
        m.merged = native;
    }
    dfp_array_free(&m.merged);
    dfp_array_free(&m.run);
    return fits;
}
