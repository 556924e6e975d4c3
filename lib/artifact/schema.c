#include "artifact/schema.h"

#include "base/memory.h"

/* Each table below defines ROW as its struct. */
#define FIELD(field) #field, sizeof(struct dfp_row) + offsetof(ROW, field), sizeof(((ROW *)0)->field)
#define HEAD(name, field) name, offsetof(struct dfp_row, field), sizeof(uint64_t)

#define NUMBER(limit) DFP_COLUMN_NUMBER, DFP_ENCODING_PLAIN, limit
#define RISING(limit) DFP_COLUMN_NUMBER, DFP_ENCODING_DELTA, limit
#define U32 NUMBER(UINT32_MAX)
#define U63 NUMBER(INT64_MAX)
#define U64 NUMBER(UINT64_MAX)
#define TIME RISING(DFP_TIME_LIMIT_NS)
#define SIGNED DFP_COLUMN_SIGNED, DFP_ENCODING_PLAIN, 0
#define FLAGS(known) DFP_COLUMN_FLAGS, DFP_ENCODING_PLAIN, known
#define LENGTH DFP_COLUMN_LENGTH, DFP_ENCODING_PLAIN, DFP_TIME_LIMIT_NS
#define PARENT DFP_COLUMN_PARENT, DFP_ENCODING_PLAIN, 0
#define REFERENCE(table, encoding) DFP_COLUMN_REFERENCE, DFP_ENCODING_##encoding, DFP_TABLE_##table
#define TEXT REFERENCE(TEXT, PLAIN)
#define SCOPE HEAD("scope", scope), REFERENCE(SCOPE, DELTA)
#define FLAGS_TO(last) FLAGS((last)*2 - 1)

/* clang-format off */
#define ROW struct dfp_capture_row
static const struct dfp_column capture[] = {
    {FIELD(sampler), NUMBER(DFP_SAMPLER_IMPORTED)}, {FIELD(sample_hz), U32}, {FIELD(start_unix_ns), SIGNED},
    {FIELD(from_ns), TIME}, {FIELD(to_ns), LENGTH}, {FIELD(default_series), U32},
    {FIELD(narrowed), FLAGS_TO(DFP_NARROWED_STACKS)}, {FIELD(heap_sample_bytes), U63}};
#undef ROW

#define ROW struct dfp_stat_row
static const struct dfp_column stats[] = {{FIELD(name), TEXT}, {FIELD(value), U63}};
#undef ROW

#define ROW struct dfp_meta
static const struct dfp_column meta[] = {{FIELD(key), TEXT}, {FIELD(value), TEXT}, {FIELD(custom), NUMBER(1)}};
#undef ROW

#define ROW struct dfp_series
static const struct dfp_column series[] = {
    {FIELD(name), TEXT}, {FIELD(unit), TEXT}, {FIELD(flags), FLAGS_TO(DFP_SERIES_MISSING)},
    {FIELD(period_ns), NUMBER(DFP_TIME_LIMIT_NS)}, {FIELD(total), SIGNED}};
#undef ROW

#define ROW struct dfp_notice
static const struct dfp_column notices[] = {{FIELD(start_ns), TIME}, {FIELD(end_ns), LENGTH}, {FIELD(text), TEXT}};
#undef ROW

#define ROW struct dfp_module
static const struct dfp_column modules[] = {
    {FIELD(path), TEXT}, {FIELD(build_id), TEXT}, {FIELD(symbols), NUMBER(DFP_SYMBOLS_MISMATCH)},
    {FIELD(note), TEXT}};
#undef ROW

#define ROW struct dfp_function
static const struct dfp_column functions[] = {
    {FIELD(name), REFERENCE(TEXT, DELTA)}, {FIELD(symbol), REFERENCE(TEXT, DELTA)},
    {FIELD(module), REFERENCE(MODULE, PLAIN)}, {FIELD(file), TEXT}, {FIELD(line), U32},
    {FIELD(flags), FLAGS_TO(DFP_FUNCTION_INTERPRETED)}, {FIELD(aliases), TEXT}};
#undef ROW

#define ROW struct dfp_frame
static const struct dfp_column frames[] = {
    {FIELD(function), REFERENCE(FUNCTION, DELTA)}, {FIELD(address), RISING(UINT64_MAX)}, {FIELD(file), TEXT},
    {FIELD(line), U32}, {FIELD(flags), FLAGS_TO(DFP_FRAME_RESTORED)}};
#undef ROW

#define ROW struct dfp_stack
static const struct dfp_column stacks[] = {{FIELD(parent), PARENT}, {FIELD(frame), REFERENCE(FRAME, DELTA)}};
#undef ROW

#define ROW struct dfp_source
static const struct dfp_column sources[] = {{FIELD(file), TEXT}, {FIELD(size), U64}, {FIELD(crc32), U32}};
#undef ROW

#define ROW struct dfp_label
static const struct dfp_column labels[] = {
    {FIELD(parent), PARENT}, {FIELD(key), TEXT}, {FIELD(text), TEXT}, {FIELD(number), SIGNED},
    {FIELD(unit), TEXT}};
#undef ROW

#define ROW struct dfp_process
static const struct dfp_column processes[] = {
    {HEAD("id", id), RISING(UINT32_MAX)}, {FIELD(parent), PARENT}, {FIELD(pid), RISING(UINT32_MAX)},
    {FIELD(start_ns), TIME}, {FIELD(end_ns), TIME}, {FIELD(name), TEXT}, {FIELD(command), TEXT},
    {FIELD(flags), FLAGS_TO(DFP_PROCESS_FORKED)}, {FIELD(rank), SIGNED}};
#undef ROW

#define ROW struct dfp_thread
static const struct dfp_column threads[] = {
    {HEAD("id", id), RISING(UINT32_MAX)}, {FIELD(process), REFERENCE(PROCESS, DELTA)},
    {FIELD(tid), RISING(UINT64_MAX)}, {FIELD(start_ns), TIME}, {FIELD(end_ns), TIME}, {FIELD(name), TEXT}};
#undef ROW

#define ROW struct dfp_scope
static const struct dfp_column scopes[] = {
    {HEAD("serial", id), RISING(UINT64_MAX)}, {HEAD("parent", scope), PARENT}, {FIELD(start_ns), TIME},
    {FIELD(end_ns), LENGTH}, {FIELD(self_active_ns), DFP_COLUMN_NUMBER, DFP_ENCODING_ACROSS, INT64_MAX},
    {FIELD(thread), REFERENCE(THREAD, PLAIN)}, {FIELD(name), TEXT}, {FIELD(result), TEXT},
    {FIELD(site), REFERENCE(FRAME, PLAIN)}, {FIELD(flags), FLAGS_TO(DFP_SCOPE_PARTIAL)},
    {FIELD(calls), U63}, {FIELD(duration_ns), U63}, {FIELD(own_ns), U63}};
#undef ROW

#define ROW struct dfp_tag
static const struct dfp_column tags[] = {{SCOPE}, {FIELD(key), TEXT}, {FIELD(value), REFERENCE(TEXT, DELTA)}};
#undef ROW

#define ROW struct dfp_counter
static const struct dfp_column counters[] = {{SCOPE}, {FIELD(name), TEXT}, {FIELD(amount), SIGNED}};
#undef ROW

#define ROW struct dfp_visit
static const struct dfp_column visits[] = {
    {SCOPE}, {FIELD(thread), REFERENCE(THREAD, PLAIN)}, {FIELD(start_ns), TIME}, {FIELD(end_ns), LENGTH}};
#undef ROW

#define ROW struct dfp_bucket
static const struct dfp_column buckets[] = {
    {SCOPE}, {FIELD(min_ns), TIME}, {FIELD(max_ns), LENGTH}, {FIELD(count), U63}};
#undef ROW

#define ROW struct dfp_sample
static const struct dfp_column samples[] = {
    {HEAD("series", id), U32}, {FIELD(time_ns), TIME}, {FIELD(weight), SIGNED},
    {FIELD(thread), REFERENCE(THREAD, PLAIN)}, {FIELD(stack), REFERENCE(STACK, PLAIN)}, {SCOPE},
    {FIELD(labels), REFERENCE(LABEL, PLAIN)}, {FIELD(flags), FLAGS_TO(DFP_SAMPLE_KERNEL)}};
#undef ROW

#define ORIGIN                                                                                               \
    {FIELD(origin.goroutine), SIGNED}, {FIELD(origin.processor), SIGNED}, {FIELD(origin.machine), SIGNED},   \
    {FIELD(origin.stack), REFERENCE(STACK, PLAIN)}

#define ROW struct dfp_go_transition
static const struct dfp_column go_transitions[] = {
    {FIELD(end_ns), TIME}, {FIELD(duration_ns), NUMBER(DFP_TIME_LIMIT_NS)}, {FIELD(id), SIGNED},
    {FIELD(from), TEXT}, {FIELD(to), TEXT}, {FIELD(reason), TEXT}, {FIELD(stack), REFERENCE(STACK, PLAIN)},
    ORIGIN};
#undef ROW

#define ROW struct dfp_go_metric
static const struct dfp_column go_metrics[] = {
    {FIELD(time_ns), TIME}, {FIELD(name), TEXT}, {FIELD(value), U64}, ORIGIN};
#undef ROW

#define ROW struct dfp_late_name
static const struct dfp_column late_names[] = {
    {FIELD(frame), REFERENCE(FRAME, DELTA)}, {FIELD(replacement), REFERENCE(FRAME, DELTA)}};
#undef ROW

#define ROW struct dfp_block
static const struct dfp_column blocks[] = {
    {FIELD(serial), RISING(UINT64_MAX)}, {FIELD(sample.time_ns), TIME}, {FIELD(end_ns), LENGTH},
    {FIELD(fate), NUMBER(DFP_FATE_EXITED)}, {FIELD(size), U63},
    {FIELD(sample.weight), DFP_COLUMN_NUMBER, DFP_ENCODING_ACROSS, INT64_MAX},
    {FIELD(sample.thread), REFERENCE(THREAD, PLAIN)}, {FIELD(sample.stack), REFERENCE(STACK, PLAIN)}, {SCOPE},
    {FIELD(sample.labels), REFERENCE(LABEL, PLAIN)}, {FIELD(sample.flags), FLAGS_TO(DFP_SAMPLE_INHERITED)},
    {FIELD(carried), NUMBER(1)}};
#undef ROW

#define ROW struct dfp_block_end
static const struct dfp_column block_ends[] = {
    {FIELD(serial), RISING(UINT64_MAX)}, {FIELD(time_ns), TIME}, {FIELD(fate), NUMBER(DFP_FATE_EXITED)}};
#undef ROW

#define ROW struct dfp_resident
static const struct dfp_column resident[] = {
    {FIELD(process), REFERENCE(PROCESS, PLAIN)}, {FIELD(time_ns), TIME}, {FIELD(bytes), RISING(INT64_MAX)},
    {FIELD(file_bytes), RISING(INT64_MAX)}};
#undef ROW
/* clang-format on */

_Static_assert(DFP_COUNT(scopes) <= DFP_MOST_COLUMNS &&
                   sizeof(struct dfp_row) + sizeof(struct dfp_scope) <= DFP_MOST_ROW_BYTES,
               "the widest table must fit");

_Static_assert(offsetof(struct dfp_block, sample) == 0, "a block's scope is where a sample's is");

#define ARRAY(array) sizeof *((struct dfp_profile *)0)->array.items, offsetof(struct dfp_profile, array)
#define COLUMNS(columns) columns, DFP_COUNT(columns), 0
#define SCOPED(columns, type) columns, DFP_COUNT(columns), offsetof(type, scope) + sizeof(uint32_t)

const struct dfp_schema dfp_schemas[DFP_TABLE_END] = {
    [DFP_TABLE_TEXT] = {"text", 0, 0, NULL, 0, 0},
    [DFP_TABLE_CAPTURE] = {"capture", sizeof(struct dfp_capture_row), 0, COLUMNS(capture)},
    [DFP_TABLE_STAT] = {"stat", sizeof(struct dfp_stat_row), 0, COLUMNS(stats)},
    [DFP_TABLE_META] = {"meta", ARRAY(meta), COLUMNS(meta)},
    [DFP_TABLE_SERIES] = {"series", ARRAY(series), COLUMNS(series)},
    [DFP_TABLE_NOTICE] = {"notice", ARRAY(notices), COLUMNS(notices)},
    [DFP_TABLE_MODULE] = {"module", ARRAY(modules), COLUMNS(modules)},
    [DFP_TABLE_FUNCTION] = {"function", ARRAY(functions), COLUMNS(functions)},
    [DFP_TABLE_FRAME] = {"frame", ARRAY(frames), COLUMNS(frames)},
    [DFP_TABLE_STACK] = {"stack", ARRAY(stacks), COLUMNS(stacks)},
    [DFP_TABLE_SOURCE] = {"source", ARRAY(sources), COLUMNS(sources)},
    [DFP_TABLE_LABEL] = {"label", ARRAY(labels), COLUMNS(labels)},
    [DFP_TABLE_PROCESS] = {"process", ARRAY(processes), COLUMNS(processes)},
    [DFP_TABLE_THREAD] = {"thread", ARRAY(threads), COLUMNS(threads)},
    [DFP_TABLE_SCOPE] = {"scope", ARRAY(scopes), COLUMNS(scopes)},
    [DFP_TABLE_TAG] = {"tag", ARRAY(tags), SCOPED(tags, struct dfp_tag)},
    [DFP_TABLE_COUNTER] = {"counter", ARRAY(counters), SCOPED(counters, struct dfp_counter)},
    [DFP_TABLE_VISIT] = {"visit", ARRAY(visits), SCOPED(visits, struct dfp_visit)},
    [DFP_TABLE_BUCKET] = {"bucket", ARRAY(buckets), SCOPED(buckets, struct dfp_bucket)},
    [DFP_TABLE_SAMPLE] = {"sample", sizeof(struct dfp_sample), 0, COLUMNS(samples)},
    [DFP_TABLE_GOROUTINE_TRANSITION] = {"goroutine_transition", ARRAY(goroutine_transitions),
                                        COLUMNS(go_transitions)},
    [DFP_TABLE_PROCESSOR_TRANSITION] = {"processor_transition", ARRAY(processor_transitions),
                                        COLUMNS(go_transitions)},
    [DFP_TABLE_GO_METRIC] = {"go_metric", ARRAY(go_metrics), COLUMNS(go_metrics)},
    [DFP_TABLE_LATE_NAME] = {"late_name", ARRAY(late_names), COLUMNS(late_names)},
    [DFP_TABLE_BLOCK] = {"block", ARRAY(blocks), SCOPED(blocks, struct dfp_sample)},
    [DFP_TABLE_BLOCK_END] = {"block_end", ARRAY(block_ends), COLUMNS(block_ends)},
    [DFP_TABLE_RESIDENT] = {"resident", ARRAY(resident), COLUMNS(resident)},
};
