/* Plays hosts that write anything into the shared memory, between the real collector's rounds, sweeps and
 * flushes. Whatever they do, its files must be complete and valid.
 *
 * An input is a byte of settings and then steps. Sound records take few bytes, so that mutations reach the
 * attribution; scribbles reach everything else. The rings are those of wire version 1, which need no
 * questions; their records are the same. */
#include "artifact/reader.h"
#include "base/cursor.h"
#include "base/file.h"
#include "collector/events.h"
#include "collector/start.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

/* No kernel gives out a pid this high. */
enum { MADE_UP_PID = 1 << 23, RINGS = 8, MOST_FILES = 6, SUM_RECORDS = 16 };

enum step {
    INTRODUCE,
    SCRIBBLE_ON_CONTROL,
    SCRIBBLE_ON_HEADER,
    SCRIBBLE_ON_WORDS,
    WRITE_RAW_RECORD,
    WRITE_STRETCH,
    WRITE_BIRTH,
    WRITE_FREE,
    SKIP_TO_LAP_END,
    ROUND,
    SWEEP,
    FLUSH,
    OPEN_OUTPUT,
    CLOSE_OUTPUT,
    WRITE_RECORD, /* and all above */
    STEP_COUNT = 32
};

struct play {
    struct dfp_cursor in;
    struct dfp_collector *c;
    struct dfp_producer producers[RINGS];
    char folder[32];
    unsigned files;
};

static struct dfp_error err;
static size_t blocks_read; /* for a test to see that its inputs get that far */

#define require(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s (%s)\n", #condition, err.cause), abort()))

static uint8_t next_byte(struct play *p)
{
    return dfp_cursor_u8(&p->in);
}

/* Mostly one of the first scopes of a ring. */
static uint64_t next_handle(struct play *p)
{
    uint8_t choice = next_byte(p);

    if (choice == UINT8_MAX)
        return dfp_cursor_u64(&p->in);
    return (choice & 0x80 ? DFP_HANDLE_DETACHED : 0) | (uint64_t)(choice >> 4 & 7) << DFP_SERIAL_BITS |
           (choice & 15);
}

static uint64_t *put_next_text(struct play *p, uint64_t *words)
{
    size_t len = next_byte(p) % 4;
    const uint8_t *text = dfp_cursor_bytes(&p->in, len);

    return text ? dfp_put_text(words, (const char *)text, len) : dfp_put_text(words, "", 0);
}

static uint64_t ticks_now(const struct play *p)
{
    struct dfp_ticks ticks = p->c->hosts.consumers.ticks;

    dfp_ticks_read(&ticks);
    return ticks.now.ticks;
}

/* ---- What hosts do ---- */

static void write_record(struct play *p, struct dfp_producer *producer, enum dfp_record type)
{
    uint64_t *start = dfp_producer_next(producer), *words = start;
    uint8_t argument = next_byte(p);

    /* The top bits make it a little late, as when its thread was held up. */
    *words++ = dfp_record_header(type, type == DFP_RECORD_EXIT ? 0 : argument & 7,
                                 ticks_now(p) - (argument >> 6) * 20000);
    if (type == DFP_RECORD_SAMPLE) {
        for (int i = 0; i <= DFP_SAMPLE_REGISTERS; i++)
            *words++ = 1u + argument;
    } else if (type >= DFP_RECORD_END && type <= DFP_RECORD_RESULT) {
        *words++ = next_handle(p);
    } else if (type == DFP_RECORD_BEGIN) {
        *words++ = argument & 8 ? 0 : next_handle(p);
        uint64_t flags = next_byte(p);
        *words++ = (flags & 7) | flags >> 5 << 32;
    }
    if (type == DFP_RECORD_NAME || type == DFP_RECORD_ADD)
        *words++ = next_handle(p);
    if (type == DFP_RECORD_NAME || (type >= DFP_RECORD_TAG && type != DFP_RECORD_EXIT))
        words = put_next_text(p, words);
    if (type == DFP_RECORD_TAG)
        words = put_next_text(p, words);
    dfp_producer_publish(producer, (uint32_t)(words - start));
}

static void introduce(struct play *p, uint32_t index)
{
    struct dfp_v1_control *control = p->c->hosts.pool.v1.control;
    struct dfp_producer *producer = &p->producers[index];
    uint8_t who = next_byte(p), how = next_byte(p);
    int32_t pid = who & 3 ? MADE_UP_PID + (who & 3) : getpid();

    producer->ring->producer =
        (struct dfp_introduction){.ticks = ticks_now(p),
                                  .image = how & 3,
                                  .forked_under = how & 4 ? next_handle(p) : 0,
                                  .first_serial = 1,
                                  .pid = pid,
                                  .tid = who & 0x1c ? MADE_UP_PID + (who >> 2 & 7) : pid,
                                  .parent_pid = MADE_UP_PID + (who >> 5 & 3),
                                  .kind = how & 0x20 ? (how >> 6) + (how >> 4 & 1) : DFP_RING_MARKERS,
                                  .forked = how >> 3 & 1};
    control->rings_used = DFP_MAX(control->rings_used, index + 1);
    dfp_producer_start(producer, producer->ring, producer->words);
    if (producer->ring->producer.kind == DFP_RING_MARKERS)
        write_record(p, producer, DFP_RECORD_NAME);
}

static void scribble(struct play *p, void *memory, size_t size)
{
    size_t at = next_byte(p) % size, len = next_byte(p) % 32;
    const uint8_t *bytes = dfp_cursor_bytes(&p->in, len);

    if (bytes)
        memcpy((uint8_t *)memory + at, bytes, DFP_MIN(len, size - at));
}

/* Not on the questions, which would have the collector look at the machine's other processes. */
static void scribble_on_counts(struct play *p, unsigned variant)
{
    if (variant % 2)
        scribble(p, p->c->hosts.pool.mailbox, offsetof(struct dfp_mailbox, questions));
    else
        scribble(p, p->c->hosts.pool.v1.control, offsetof(struct dfp_v1_control, rings));
}

static void write_raw_record(struct play *p, struct dfp_producer *producer)
{
    uint64_t *words = dfp_producer_next(producer);
    uint32_t count = 1 + next_byte(p) % 32;

    words[0] = dfp_record_header(0, 0, ticks_now(p)) ^ dfp_cursor_u16(&p->in);
    for (uint32_t i = 1; i < count; i++)
        words[i] = dfp_cursor_u64(&p->in);
    dfp_producer_publish(producer, count);
}

/* Mostly a small number. */
static uint64_t next_number(struct play *p)
{
    uint8_t choice = next_byte(p);
    return choice == UINT8_MAX ? dfp_cursor_u64(&p->in) : (uint64_t)(choice & 15) << (choice >> 4);
}

/* `places` are those of the stretch's records so far, which its keys refer to. */
static void write_sum_record(struct play *p, struct dfp_producer *producer, const uint32_t *places)
{
    uint64_t *start = dfp_producer_next(producer), *words = start;
    uint8_t choice = next_byte(p), parts = next_byte(p);
    enum dfp_sum_record kind = DFP_SUM_TEXT + choice % (DFP_SUM_UNSEEN - DFP_SUM_OPEN);
    uint32_t second = kind == DFP_SUM_INSIDE ? parts >> 4
                      : kind == DFP_SUM_CELL ? 2 * places[parts >> 4] + (choice >> 6 & 1)
                                             : places[parts >> 4];

    *words++ = dfp_record_header(DFP_RECORD_EXIT, kind, ticks_now(p));
    if (kind != DFP_SUM_UNSEEN)
        *words++ = dfp_sum_key(kind, places[parts % SUM_RECORDS], second, choice >> 7);
    for (int i = 1; (kind == DFP_SUM_CELL || kind == DFP_SUM_COUNTER) && i < DFP_SUM_CELL_WORDS; i++)
        *words++ = next_number(p);
    if (kind == DFP_SUM_TEXT) {
        *words++ = next_number(p);
        words = put_next_text(p, words);
    }
    dfp_producer_publish(producer, (uint32_t)(words - start));
}

static void write_stretch(struct play *p, struct dfp_producer *producer)
{
    uint64_t *words = dfp_producer_next(producer), ticks = ticks_now(p);
    struct dfp_sum_header *header = memset(words + 1, 0, sizeof *header);
    uint32_t places[SUM_RECORDS] = {0};
    uint8_t how = next_byte(p), count = how % SUM_RECORDS;

    words[0] = dfp_record_header(DFP_RECORD_EXIT, DFP_SUM_OPEN, ticks);
    dfp_producer_publish(producer, 1 + DFP_SUM_HEADER_WORDS);
    for (uint8_t i = 1; i <= count; i++) {
        places[i] = producer->place.at + 1;
        write_sum_record(p, producer, places);
    }
    struct dfp_sum_commit *last = &header->commits[0];
    *last = (struct dfp_sum_commit){.ticks = ticks_now(p), .head = producer->place.count, .depth = how >> 6};
    last->ticks += next_number(p);
    last->next_scope = next_handle(p);
    last->cell = places[next_byte(p) % SUM_RECORDS];
    last->value.count = last->covered = next_number(p);
    for (struct dfp_sum_frame *frame = header->frames + 1; frame <= header->frames + last->depth; frame++) {
        frame->scope = next_handle(p);
        frame->start = ticks + next_number(p);
        frame->covered = next_number(p);
        frame->path = places[next_byte(p) % SUM_RECORDS];
    }
    header->has_untold_intervals = how >> 5 & 1;
    header->closed_as = how >> 4 & DFP_SUM_CLOSED;
}

static void write_birth(struct play *p, struct dfp_producer *producer)
{
    uint64_t *start = dfp_producer_next(producer), *words = start;
    uint8_t how = next_byte(p);
    enum dfp_heap_source source = how % 4;

    *words++ = dfp_record_header(DFP_RECORD_HEAP, source, ticks_now(p));
    *words++ = 1 + (how >> 2 & 7);
    for (struct dfp_producer *frees = p->producers; frees < p->producers + RINGS; frees++)
        if (frees->ring->producer.kind == DFP_RING_FREES)
            frees->words[words[-1]] = DFP_SLOT_HELD;
    *words++ = next_number(p);
    *words++ = next_number(p);
    if (source != DFP_HEAP_REMAINDER) {
        struct dfp_birthplace place = {.site = (uintptr_t)write_birth + (how >> 5), .lines = next_number(p)};
        place.registers[DFP_KEPT_SP] = next_number(p);
        place.registers[DFP_KEPT_REGISTERS - 1] = place.new_sites[0] = (uintptr_t)write_birth;
        words = mempcpy(words, &place, sizeof place);
        for (uint64_t first = 0; first < DFP_MIN(place.lines, DFP_STACK_LINES); first += 64)
            *words++ = !first;
        for (int i = 0; place.lines && i < DFP_LINE_WORDS; i++)
            *words++ = place.site;
        words = put_next_text(p, words);
    }
    dfp_producer_publish(producer, (uint32_t)(words - start));
}

/* Slot 0 tells whether the heap is seen. */
static void write_free(struct play *p, struct dfp_producer *producer)
{
    uint8_t how = next_byte(p);

    producer->words[how % 9] = how & 0x80 ? next_number(p) : ticks_now(p) << DFP_TICKS_SHIFT | DFP_SLOT_FREED;
}

/* As if a lap's worth had been written and read, which would take most of the fuzzer's time. */
static void skip_to_lap_end(struct play *p, uint32_t index)
{
    struct dfp_consumer *consumer =
        dfp_consumer_of(&p->c->hosts.consumers, (uint64_t)index << DFP_SERIAL_BITS);
    struct dfp_producer *producer = &p->producers[index];
    uint32_t at = DFP_RING_WORDS - 1 - next_byte(p) % 8;

    if (consumer && at > producer->place.at) {
        dfp_producer_publish(producer, at - producer->place.at);
        consumer->place = producer->place;
    }
}

/* ---- What the collector does ---- */

static void keep_to_harmless_pid(int32_t *pid)
{
    if (*pid > 0 && *pid != getpid())
        *pid |= MADE_UP_PID;
}

/* The collector looks up in /proc what it reads here, and the machine's other processes are not ours. */
static void look(struct play *p, void (*how)(struct dfp_collector *))
{
    for (struct dfp_producer *producer = p->producers; producer < p->producers + RINGS; producer++) {
        keep_to_harmless_pid(&producer->ring->producer.pid);
        keep_to_harmless_pid(&producer->ring->producer.tid);
        producer->ring->producer.pid_namespace = 0;
    }
    how(p->c);
}

static struct dfp_request *next_request(struct play *p, enum dfp_origin origin)
{
    static struct dfp_request request = {.program = "host", .rank = -1};

    request.origin = origin;
    snprintf(request.artifact_path, sizeof request.artifact_path, "%s/%u.dfprofile", p->folder, p->files++);
    return &request;
}

static struct ucred made_up_peer(void)
{
    return (struct ucred){MADE_UP_PID + 1, geteuid(), getegid()};
}

static void open_output(struct play *p, const struct dfp_request *request)
{
    struct ucred peer = made_up_peer();
    struct dfp_file_wait opening;
    struct dfp_spool_result result;

    require(dfp_file_open(&p->c->files, request, &peer, &opening, &err) == 0);
    require(dfp_file_wait_out(&p->c->files, &opening, &result) == 0);
    require(dfp_output_start(&p->c->outputs, request, &peer, opening.file, &err) >= 0);
}

static void take_collector_step(struct play *p, enum step step, unsigned variant)
{
    struct dfp_collector *c = p->c;

    look(p, step == SWEEP ? dfp_sweep : dfp_round);
    if (step == FLUSH && variant % 2 && c->capture.settings.rotate_ns && p->files++ < MOST_FILES)
        dfp_outputs_flush(&c->outputs, c->capture.first, DFP_FLUSH_PIECE);
    else if (step == FLUSH)
        dfp_outputs_flush(&c->outputs, c->capture.open, DFP_FLUSH_CHUNK);
    else if (step == OPEN_OUTPUT && p->files < MOST_FILES)
        open_output(p, next_request(p, variant % 2 ? DFP_FROM_PROFILE : DFP_FROM_START));
    else if (step == CLOSE_OUTPUT)
        dfp_outputs_flush(&c->outputs, c->capture.open & (dfp_outputs)1 << variant, DFP_FLUSH_LAST);
}

static void take_step(struct play *p)
{
    uint8_t choice = next_byte(p);
    enum step step = choice % STEP_COUNT;
    uint32_t index = choice / STEP_COUNT;
    struct dfp_producer *producer = &p->producers[index];

    if (step == INTRODUCE)
        introduce(p, index);
    else if (step == SCRIBBLE_ON_CONTROL)
        scribble_on_counts(p, index);
    else if (step == SCRIBBLE_ON_HEADER)
        scribble(p, producer->ring, sizeof *producer->ring);
    else if (step == SCRIBBLE_ON_WORDS)
        scribble(p, producer->words + producer->place.at - DFP_MIN(producer->place.at, 16), 256);
    else if (step == WRITE_RAW_RECORD)
        write_raw_record(p, producer);
    else if (step == WRITE_STRETCH)
        write_stretch(p, producer);
    else if (step == WRITE_BIRTH)
        write_birth(p, producer);
    else if (step == WRITE_FREE)
        write_free(p, producer);
    else if (step == SKIP_TO_LAP_END)
        skip_to_lap_end(p, index);
    else if (step < WRITE_RECORD)
        take_collector_step(p, step, index);
    else
        write_record(p, producer, DFP_RECORD_NAME + (step - WRITE_RECORD) % DFP_RECORD_SAMPLE);
}

/* ---- A capture ---- */

static void start(struct play *p)
{
    uint8_t settings = next_byte(p);
    struct ucred peer = made_up_peer();
    const struct dfp_request *request = next_request(p, DFP_FROM_VARIABLES);

    setenv("DFPROF_SAMPLER", settings & 1 ? "timer" : "none", true);
    setenv("DFPROF_ROTATE", settings & 2 ? "60s" : "", true);
    setenv("DFPROF_KEEP_SLOWER_THAN", settings & 4 ? settings & 8 ? "20us" : "60s" : "", true);
    setenv("DFPROF_HEAP", settings & 16 ? "1" : "", true);
    dfp_collector_init(p->c);
    require(dfp_collector_start(p->c, request, MADE_UP_PID + 1, &err) == 0);
    require(dfp_collector_open_first(p->c, request, &peer, &err) == 0);
    for (uint32_t i = 0; i < RINGS; i++)
        p->producers[i] = (struct dfp_producer){.ring = &p->c->hosts.pool.v1.control->rings[i],
                                                .words = dfp_pool_v1_words(&p->c->hosts.pool.v1, i)};
}

static void add_file(struct dfp_merge *merge, const char *path)
{
    struct dfp_buffer bytes = {0};
    struct dfp_part part;

    dfp_part_init(&part);
    require(dfp_read_file(path, SIZE_MAX, &bytes, &err) == 0);
    require(dfp_artifact_read(bytes.data, bytes.len, path, &part, NULL, &err) == 0);
    require(part.profile.capture.complete);
    blocks_read += part.profile.blocks.len;
    require(dfp_merge_add(merge, &part, path, &err) == 0);
    dfp_part_deinit(&part);
    dfp_buffer_free(&bytes);
}

static void check_together(char *const *paths, size_t count)
{
    struct dfp_merge *merge = dfp_merge_open();
    struct dfp_buffer warnings = {0};
    struct dfp_profile profile;

    for (size_t i = 0; i < count; i++)
        add_file(merge, paths[i]);
    dfp_profile_init(&profile);
    require(dfp_merge_finish(merge, &profile, &warnings, &err) == 0);
    dfp_profile_deinit(&profile);
    dfp_buffer_free(&warnings);
    dfp_merge_close(merge);
}

static void check_and_remove_files(const struct play *p)
{
    char *pattern = dfp_format("%s/*", p->folder);
    glob_t found;
    size_t pieces = 0;

    require(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        check_together(found.gl_pathv + i, 1);
        pieces += strstr(found.gl_pathv[i], "/0.") != NULL;
    }
    if (pieces > 1)
        check_together(found.gl_pathv, pieces);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    rmdir(p->folder);
    globfree(&found);
    free(pattern);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct play p = {
        .in = {.data = data, .len = size}, .c = dfp_alloc(1, sizeof *p.c), .folder = "rings-XXXXXX"};

    require(mkdtemp(p.folder));
    start(&p);
    while (p.in.pos < p.in.len && !p.in.bad && p.c->capture.open)
        take_step(&p);
    look(&p, dfp_round);
    dfp_outputs_flush(&p.c->outputs, p.c->capture.open, DFP_FLUSH_LAST);
    dfp_collector_deinit(p.c);
    free(p.c);
    check_and_remove_files(&p);
    return 0;
}
