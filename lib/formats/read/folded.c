/* Folded stacks: "root;caller;leaf 42" on each line. */
#include "formats/read/reader.h"

#include <ctype.h>

enum { LINES_TO_JUDGE = 200 };

/* Takes the count off the line. One such as "1,234" is a count too, and is refused, not skipped. */
static bool take_count(struct dfp_slice *line, struct dfp_slice *count)
{
    struct dfp_slice stack = *line;
    bool digits = false;

    *count = dfp_slice_last_word(&stack);
    for (size_t i = 0; i < count->len; i++) {
        if (!count->text[i] || !strchr("0123456789+-.,'_eE", count->text[i]))
            return false;
        digits = digits || isdigit((unsigned char)count->text[i]);
    }
    if (!digits || !stack.len ||
        (!memchr(stack.text, ';', stack.len) && memchr(count->text + 1, '-', count->len - 1) &&
         isnan(dfp_slice_number(*count))))
        return false; /* the last is a title with a date */
    *line = stack;
    return true;
}

/* A name may start like a comment, as "//anon" or a thread "# 1" does, so what has frames and a count is a
 * stack. Prose puts a space after its semicolons. */
static bool is_blank_or_comment(struct dfp_slice line)
{
    struct dfp_slice count;

    if (line.len && *line.text != '#' && !dfp_slice_starts(line, "// "))
        return false;
    return !memchr(line.text, ';', line.len) || memmem(line.text, line.len, "; ", 2) ||
           !take_count(&line, &count);
}

struct verdict {
    int stacks, others;
    bool has_callers;
};

static struct verdict judge(struct dfp_slice file)
{
    struct dfp_lines lines = {.rest = file};
    struct dfp_slice line, count;
    struct verdict seen = {0};

    while (seen.stacks + seen.others < LINES_TO_JUDGE && dfp_lines_next(&lines, &line)) {
        if (is_blank_or_comment(line))
            continue;
        if (take_count(&line, &count) && !isnan(dfp_slice_number(count)))
            seen.stacks++;
        else
            seen.others++;
        seen.has_callers = seen.has_callers || memchr(line.text, ';', line.len);
    }
    return seen;
}

bool dfp_is_folded(struct dfp_slice file)
{
    struct verdict seen = judge(file);
    return seen.stacks && seen.stacks >= seen.others;
}

bool dfp_is_surely_folded(struct dfp_slice file)
{
    struct verdict seen = judge(file);
    return seen.has_callers && !seen.others;
}

struct folded {
    struct dfp_reader *in;
    dfp_u32_array frames;  /* by name */
    dfp_u32_array samples; /* by stack: one more than the index of its sample */
};

static uint32_t *grown_slot(dfp_u32_array *table, uint32_t index)
{
    if (index >= table->len)
        dfp_resize(table, (size_t)index + 1);
    return &table->items[index];
}

static uint32_t read_stack(struct folded *f, struct dfp_slice text)
{
    uint32_t stack = 0;

    while (text.len && !f->in->failed) {
        const char *semicolon = memchr(text.text, ';', text.len);
        size_t len = semicolon ? (size_t)(semicolon - text.text) : text.len;
        uint32_t name = dfp_reader_text(f->in, (struct dfp_slice){text.text, len});
        text = dfp_slice_from(text, len + (semicolon != NULL));
        if (!name)
            continue;
        uint32_t *frame = grown_slot(&f->frames, name);
        *frame = *frame ? *frame : dfp_reader_named_frame(f->in, name);
        stack = dfp_reader_stack(f->in, stack, *frame);
    }
    return stack ? stack : dfp_reader_no_stack(f->in);
}

/* A repeated stack joins its first sample. */
static void add_stack(struct folded *f, uint32_t stack, long double count)
{
    dfp_reader_sample(f->in, 0, (struct dfp_sample){.stack = stack}, count);

    __auto_type samples = &f->in->profile->series.items[0].samples;
    uint32_t *first = grown_slot(&f->samples, stack);
    if (*first) {
        struct dfp_sample *sum = &samples->items[*first - 1];
        sum->weight = dfp_add_saturating(sum->weight, samples->items[--samples->len].weight);
    } else {
        *first = samples->len;
    }
}

void dfp_read_folded(struct dfp_reader *in, struct dfp_slice file)
{
    struct folded f = {.in = in};
    struct dfp_lines lines = {.rest = file};
    struct dfp_slice line, count;
    size_t skipped = 0, first_skipped = 0, stacks = 0, with_two_counts = 0, like_comments = 0;

    dfp_reader_series(in, "samples", "samples", 0);
    while (!in->failed && dfp_lines_next(&lines, &line)) {
        if (is_blank_or_comment(line))
            continue;
        if (!take_count(&line, &count)) {
            if (lines.unterminated && memchr(line.text, ';', line.len))
                dfp_reader_damaged(in, "it is cut short: its last line, %zu, has no count", lines.number);
            first_skipped = skipped++ ? first_skipped : lines.number;
            continue;
        }
        long double amount = dfp_slice_number(count);
        if (!(amount >= 0))
            dfp_reader_fail(in, -EBADMSG, "write counts as plain numbers from 0 up, such as 1234 or 12.5",
                            "line %zu ends in '%.*s', which is not a count", lines.number, DFP_QUOTE(count));
        add_stack(&f, read_stack(&f, line), amount);
        stacks++;
        like_comments += dfp_slice_starts(line, "# ") || dfp_slice_starts(line, "// ");
        with_two_counts += take_count(&line, &count);
    }
    if (skipped)
        dfp_reader_notice(in, "lines that end in no count were skipped: %zu, from line %zu", skipped,
                          first_skipped);
    if (like_comments)
        dfp_reader_notice(
            in, "lines that start like a comment, but hold a stack and a count, were read as stacks: %zu",
            like_comments);
    if (!memchr(file.text, ';', file.len))
        dfp_reader_notice(in, "it was read as folded stacks, but has no ';': check that it is a profile");
    if (stacks && with_two_counts == stacks)
        dfp_reader_notice(
            in, "every line ends in two numbers, as difffolded.pl writes; the last was taken as the "
                "count, and the other as part of a name");
    dfp_array_free(&f.frames);
    dfp_array_free(&f.samples);
}
