/* The text of `perf script`. It has no fixed grammar, so a sample's header is known by its time:
 *     COMMAND [PID/]TID [[CPU]] SECONDS.FRACTION: [PERIOD] [EVENT:] [FRAME]
 *         ADDRESS SYMBOL[+0xOFFSET] [(LIBRARY)]          one line a frame, leaf first */
#include "base/clock.h"
#include "formats/read/reader.h"

enum { LINES_TO_JUDGE = 50, COMMAND_BYTES = 15, TIME_DECIMALS = 6 };

struct header {
    struct dfp_slice command, event, rest;
    uint64_t pid, tid, period;
    long double seconds;
    bool has_pid, has_period;
    bool certain; /* its command fits the kernel's limit, and its time has all of perf's decimals */
};

struct frame {
    uint32_t name, module;
    bool inlined;
};

struct script {
    struct dfp_reader *in;
    struct header header;
    bool in_sample, saw_library, saw_indented_frame, after_blank;
    struct dfp_slice stray; /* the line before, if it was skipped and may be the start of a command */
    DFP_ARRAY(struct frame) frames;
    bool weighted[DFP_IMPORT_MAX_SERIES];
    size_t skipped, first_skipped;
};

static bool ends_with(struct dfp_slice slice, char c)
{
    return slice.len && slice.text[slice.len - 1] == c;
}

/* An exiting task's ids are -1. */
static bool parse_id(struct dfp_slice word, uint64_t *id)
{
    *id = 0;
    return dfp_slice_is(word, "-1") || dfp_slice_uint(word, 10, id);
}

static bool parse_task(struct dfp_slice text, struct header *header)
{
    struct dfp_slice word = dfp_slice_last_word(&text);

    if (dfp_slice_starts(word, "[") && ends_with(word, ']'))
        word = dfp_slice_last_word(&text);
    const char *slash = memchr(word.text, '/', word.len);
    size_t tid_at = slash ? (size_t)(slash + 1 - word.text) : 0;
    header->command = text;
    header->has_pid = slash;
    return parse_id(dfp_slice_from(word, tid_at), &header->tid) &&
           (!slash || parse_id((struct dfp_slice){word.text, tid_at - 1}, &header->pid));
}

static void parse_event(struct dfp_slice rest, struct header *header)
{
    struct dfp_slice after = rest, word = dfp_slice_word(&after);

    header->rest = rest;
    header->has_period = dfp_slice_uint(word, 10, &header->period);
    if (header->has_period) {
        rest = after;
        word = dfp_slice_word(&after);
    }
    if (ends_with(word, ':')) {
        header->event = (struct dfp_slice){word.text, word.len - 1};
        header->rest = after;
    } else if (rest.len && !dfp_slice_uint(word, 16, &(uint64_t){0})) {
        header->has_period = false; /* the number was a frame's address */
    } else {
        header->rest = rest;
    }
}

/* A command may itself read like "x 1 2.5:", so the last certain reading wins, and else the first. */
static bool parse_header(struct dfp_slice line, struct header *header)
{
    bool found = false;

    /* A command has at most 15 bytes on Linux and some more on Android; frames are long, and have no time. */
    for (struct dfp_slice rest = line; rest.len && rest.text - line.text < 200;) {
        struct dfp_slice word = dfp_slice_word(&rest);
        const char *point = ends_with(word, ':') ? memchr(word.text, '.', word.len) : NULL;
        if (!point)
            continue;
        struct header reading = {.seconds = dfp_slice_number((struct dfp_slice){word.text, word.len - 1})};
        if (!(reading.seconds >= 0) ||
            !parse_task(dfp_slice_trim((struct dfp_slice){line.text, (size_t)(word.text - line.text)}),
                        &reading))
            continue;
        reading.certain =
            reading.command.len <= COMMAND_BYTES && word.text + word.len - point - 2 >= TIME_DECIMALS;
        if (found && !reading.certain)
            continue;
        parse_event(rest, &reading);
        *header = reading;
        found = true;
        if (rest.text - line.text > COMMAND_BYTES)
            break;
    }
    return found;
}

static bool is_comment(struct dfp_slice line)
{
    struct header header;
    return *line.text == '#' && !(parse_header(line, &header) && header.certain);
}

static bool find_header(struct dfp_slice file, int line_limit, struct header *header)
{
    struct dfp_lines lines = {.rest = file};
    struct dfp_slice line;

    for (int seen = 0; seen < line_limit && dfp_lines_next(&lines, &line);) {
        if (!line.len || is_comment(line))
            continue;
        if (parse_header(line, header))
            return true;
        seen++;
    }
    return false;
}

bool dfp_is_perf_script(struct dfp_slice file)
{
    return find_header(file, LINES_TO_JUDGE, &(struct header){0});
}

bool dfp_is_surely_perf_script(struct dfp_slice file)
{
    struct header header;
    return find_header(file, 1, &header) && header.certain;
}

/* Takes the last parenthesis off a frame, when a space comes before it. It may nest: "(/a/b (deleted))". */
static struct dfp_slice take_library(struct dfp_slice *text)
{
    size_t depth = 0;

    for (size_t i = ends_with(*text, ')') ? text->len : 0; i-- > 0;) {
        depth += text->text[i] == ')';
        if (text->text[i] != '(' || --depth)
            continue;
        if (i && text->text[i - 1] != ' ')
            break;
        struct dfp_slice library = {text->text + i + 1, text->len - i - 2};
        *text = dfp_slice_trim((struct dfp_slice){text->text, i});
        return library;
    }
    return (struct dfp_slice){0};
}

static struct dfp_slice without_offset(struct dfp_slice symbol)
{
    const char *plus = memrchr(symbol.text, '+', symbol.len);
    struct dfp_slice offset = dfp_slice_from(symbol, plus ? (size_t)(plus - symbol.text) : symbol.len);

    if (dfp_slice_starts(offset, "+0x") && dfp_slice_uint(dfp_slice_from(offset, 3), 16, &(uint64_t){0}))
        symbol.len -= offset.len;
    return symbol;
}

/* The address is dropped: by perf's version it is a file offset or a runtime address, and nothing says which.
 */
static bool add_frame(struct script *s, struct dfp_slice text)
{
    if (!dfp_slice_uint(dfp_slice_word(&text), 16, &(uint64_t){0}))
        return false;

    struct dfp_slice library = take_library(&text);
    struct frame frame = {.name = dfp_reader_text(s->in, without_offset(text)),
                          .inlined = dfp_slice_is(library, "inlined")};
    if (!frame.name)
        frame.name = dfp_profile_text(s->in->profile, "[unknown]");
    if (library.len && !frame.inlined && !dfp_slice_is(library, "[unknown]"))
        frame.module =
            dfp_profile_module(s->in->profile, (struct dfp_module){.path = dfp_reader_text(s->in, library)});
    s->saw_library = s->saw_library || library.len;
    dfp_push(&s->frames, frame);
    return true;
}

static uint32_t take_stack(struct script *s)
{
    uint32_t stack = 0, module = 0;

    /* With no call graph, the one frame ends the header; a tracepoint has its own text there. */
    if (!s->frames.len &&
        (ends_with(s->header.rest, ')') || !memchr(s->header.rest.text, '=', s->header.rest.len)))
        add_frame(s, s->header.rest);
    while (s->frames.len) {
        struct frame frame = s->frames.items[--s->frames.len];
        module = frame.inlined ? module : frame.module;
        uint32_t function =
            dfp_reader_function(s->in, (struct dfp_function){.name = frame.name, .module = module});
        struct dfp_frame row = {.function = function, .flags = frame.inlined ? DFP_FRAME_INLINED : 0};
        stack = dfp_reader_stack(s->in, stack, dfp_profile_frame(s->in->profile, row));
    }
    return stack ? stack : dfp_reader_no_stack(s->in);
}

static const char *period_unit(const char *event)
{
    if (strstr(event, "cpu-clock") || strstr(event, "task-clock") || strstr(event, "offcpu-time"))
        return "nanoseconds";
    return strstr(event, "cycles") ? "cycles" : "events";
}

static uint32_t find_series(struct script *s, const struct header *header)
{
    struct dfp_profile *p = s->in->profile;
    const char *event = header->event.len ? dfp_text(p, dfp_reader_text(s->in, header->event)) : "samples";
    uint32_t known = p->series.len;
    uint32_t series = dfp_reader_series(s->in, event, header->has_period ? period_unit(event) : "samples",
                                        DFP_SERIES_TIMED);

    if (series == known)
        s->weighted[series] = header->has_period;
    else if (s->weighted[series] != header->has_period)
        dfp_reader_fail(s->in, -EBADMSG, "print the whole recording with one perf script command",
                        "some samples of %s have a period and some have none", event);
    return series;
}

static void end_sample(struct script *s)
{
    const struct header *header = &s->header;
    struct dfp_profile *p = s->in->profile;

    if (!s->in_sample)
        return;
    s->in_sample = false;
    uint32_t process = header->has_pid ? dfp_reader_process(s->in, header->pid, header->pid) : 0;
    struct dfp_sample sample = {.time_ns = dfp_reader_time(s->in, header->seconds * DFP_SECOND),
                                .thread = dfp_reader_thread(s->in, process, header->tid, header->tid),
                                .stack = take_stack(s)};
    uint32_t command = dfp_reader_text(s->in, header->command);
    p->threads.items[sample.thread].name = command;
    if (process && (header->pid == header->tid || !p->processes.items[process].name))
        p->processes.items[process].name = command;
    if (dfp_stack_function(p, sample.stack)->flags & DFP_FUNCTION_KERNEL)
        sample.flags = DFP_SAMPLE_KERNEL;
    dfp_reader_sample(s->in, find_series(s, header), sample, header->has_period ? header->period : 1);
}

/* perf prints a newline in a command as it is, so the command's start is then the line before. */
static void begin_sample(struct script *s, struct header header, struct dfp_slice stray)
{
    size_t joined_len =
        stray.len ? (size_t)(header.command.text + header.command.len - stray.text) : SIZE_MAX;

    end_sample(s);
    if (joined_len <= COMMAND_BYTES && header.certain && s->saw_indented_frame) {
        header.command = (struct dfp_slice){stray.text, joined_len};
        s->skipped--;
    }
    s->header = header;
    s->in_sample =
        !dfp_slice_starts(header.rest, "PERF_RECORD_") && !dfp_slice_starts(header.event, "PERF_RECORD_");
}

static bool starts_with_address(struct dfp_slice line)
{
    return dfp_slice_uint(dfp_slice_word(&line), 16, &(uint64_t){0});
}

/* Layout decides before content, since a name may read like anything: perf indents a frame with a tab, and
 * puts a blank line before a header that follows frames. Content decides for text that an editor has changed.
 */
static void read_line(struct script *s, struct dfp_slice line, const struct dfp_lines *lines)
{
    struct header header;
    struct dfp_slice stray = s->stray;
    bool laid_out_as_frame = s->in_sample && lines->after_tab && starts_with_address(line);
    bool may_be_frame =
        s->in_sample && (lines->indented || (!s->saw_indented_frame && memchr(line.text, ' ', line.len)));

    s->stray.len = 0;
    if ((!laid_out_as_frame || s->after_blank) && parse_header(line, &header) &&
        (!laid_out_as_frame || header.certain)) {
        begin_sample(s, header, stray);
        return;
    }
    /* It may be a header in a form that we do not know, whose frames must not join this sample. */
    if (!laid_out_as_frame && s->frames.len &&
        ((s->after_blank && !may_be_frame) ||
         (memmem(line.text, line.len, ": ", 2) && !ends_with(line, ')')))) {
        end_sample(s);
    } else if (may_be_frame && add_frame(s, line)) {
        s->saw_indented_frame |= lines->indented;
        return;
    }
    s->first_skipped = s->skipped++ ? s->first_skipped : lines->number;
    s->stray = line;
}

void dfp_read_perf_script(struct dfp_reader *in, struct dfp_slice file)
{
    struct script s = {.in = in};
    struct dfp_lines lines = {.rest = file};
    struct dfp_slice line = {0};
    struct dfp_profile *p = in->profile;

    while (!in->failed && dfp_lines_next(&lines, &line)) {
        if (!line.len || is_comment(line)) {
            s.after_blank = true;
            continue;
        }
        if (lines.unterminated && s.saw_library &&
            !take_library(&(struct dfp_slice){line.text, line.len}).len)
            dfp_reader_damaged(in, "it is cut short, in line %zu", lines.number);
        read_line(&s, line, &lines);
        s.after_blank = false;
    }
    if (s.frames.len && line.len)
        dfp_reader_notice(in, "it may be cut short: no blank line ends its last stack");
    end_sample(&s);
    for (uint32_t i = 0; i < p->series.len; i++)
        if (p->series.items[i].samples.len > p->series.items[p->default_series].samples.len)
            p->default_series = i;
    if (s.skipped)
        dfp_reader_notice(in, "lines that are neither a sample nor a frame were skipped: %zu, from line %zu",
                          s.skipped, s.first_skipped);
    dfp_array_free(&s.frames);
}
