/* The writer, the reader and the merge, on random profiles that use every table. */
#include "../fuzz/artifact.c" // NOLINT(bugprone-suspicious-include): its helpers, and its seeds are replayed here

#include "artifact/summing.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static int read_prefix(struct dfp_buffer file, size_t len, struct dfp_profile *profile)
{
    /* A copy of just that length lets the sanitizer see a read past it. */
    struct dfp_buffer prefix = {.data = memcpy(dfp_alloc(len, 1), file.data, len), .len = len};
    int rc = load(&prefix, 1, profile);

    dfp_buffer_free(&prefix);
    return rc;
}

TEST(every_field_round_trips)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct dfp_profile profile, copy;
        random_profile(&profile, seed);
        struct dfp_buffer file = written(&profile);
        assert_int_equal(load(&file, 1, &copy), 0);
        require_same(&profile, &copy);
        run_exports(&copy);
        dfp_buffer_free(&file);
        dfp_profile_deinit(&copy);
        dfp_profile_deinit(&profile);
    }
}

/* ---- Files written as the collector writes them ---- */

struct recording {
    struct dfp_profile tables;
    struct dfp_writer *writer;
    int fd;
};

static void start_recording(struct recording *r)
{
    dfp_profile_init(&r->tables);
    r->tables.capture.sampler = DFP_SAMPLER_PERF;
    dfp_profile_add_series(&r->tables, "cpu", "samples", 1000, DFP_SERIES_TIMED);
    r->fd = memfd_create("profile", 0);
    r->writer = dfp_writer_open(r->fd, "memory", &r->tables);
}

static void take_sample(struct recording *r, uint64_t scope, const char *caller, const char *leaf)
{
    uint32_t stack = dfp_profile_stack(&r->tables, 0, dfp_profile_synthetic_frame(&r->tables, caller));

    stack = dfp_profile_stack(&r->tables, stack, dfp_profile_synthetic_frame(&r->tables, leaf));
    dfp_writer_sample(r->writer, 0, scope, &(struct dfp_sample){.weight = 1, .stack = stack});
}

static struct dfp_buffer stop_recording(struct recording *r)
{
    assert_int_equal(dfp_writer_finish(r->writer, &err), 0);
    dfp_writer_close(r->writer);
    dfp_profile_deinit(&r->tables);
    return take_bytes(r->fd);
}

static void stop_and_load(struct recording *r, struct dfp_profile *profile)
{
    struct dfp_buffer file = stop_recording(r);

    assert_int_equal(load(&file, 1, profile), 0);
    dfp_buffer_free(&file);
}

enum { PLAIN = 1, EARLIER, LATER, PARENT, OUTLIVING, INHERITED, LAST_NS = 1000 };

/* Each scope but two, and no scope, gets a sample at every nanosecond. Ends are written as they happen. */
static struct dfp_buffer record_alike_samples(void)
{
    static const struct dfp_scope scopes[] = {
        [PLAIN] = {.end_ns = LAST_NS},
        [EARLIER] = {.end_ns = 250, .flags = DFP_SCOPE_CROSSED},
        [LATER] = {.end_ns = LAST_NS, .flags = DFP_SCOPE_CROSSED},
        [PARENT] = {.end_ns = 650},
        [OUTLIVING] = {.end_ns = LAST_NS, .parent = PARENT, .flags = DFP_SCOPE_DETACHED},
        [INHERITED] = {.end_ns = LAST_NS}};
    struct recording r;

    start_recording(&r);
    for (uint64_t now_ns = 0; now_ns < LAST_NS; now_ns++) {
        for (uint64_t id = PLAIN; id <= INHERITED; id++) {
            if (!now_ns)
                dfp_writer_scope(r.writer, id, scopes[id].parent,
                                 &(struct dfp_scope){.flags = DFP_SCOPE_OPEN});
            if (now_ns == scopes[id].end_ns)
                dfp_writer_scope(r.writer, id, scopes[id].parent, &scopes[id]);
        }
        for (uint64_t id = 0; id <= INHERITED; id++)
            if (id != EARLIER && id != PARENT)
                dfp_writer_sample(
                    r.writer, 0, id,
                    &(struct dfp_sample){now_ns, 1, .flags = id == INHERITED ? DFP_SAMPLE_INHERITED : 0});
        if (now_ns % 100 == 99)
            assert_int_equal(dfp_writer_flush(r.writer, &err), 0);
    }
    dfp_writer_scope(r.writer, LATER, 0, &scopes[LATER]);
    return stop_recording(&r);
}

TEST(samples_are_summed_only_where_their_times_decide_nothing)
{
    struct dfp_buffer file = record_alike_samples();
    struct dfp_profile profile;
    int64_t rows[INHERITED + 1] = {0}, weights[INHERITED + 1] = {0}, within_parent = 0;

    assert_int_equal(load_as(&file, 1, true, &profile), 0);
    dfp_each (sample, &profile.series.items[0].samples) {
        rows[sample->scope] += !(sample->flags & DFP_SAMPLE_AMBIGUOUS);
        weights[sample->scope] += sample->weight;
        within_parent += sample->scope == OUTLIVING && sample->time_ns <= 650 ? sample->weight : 0;
    }
    assert_in_range(rows[0], 1, DFP_SUMMED_AT_ONCE / 4);
    assert_int_equal(dfp_profile_totals(&profile).samples.unattributed, LAST_NS);
    assert_in_range(rows[PLAIN], 1, LAST_NS / 4); /* not the first ones, nor those near the crossing */
    assert_int_equal(weights[PLAIN], LAST_NS);
    assert_int_equal(dfp_profile_totals(&profile).samples.ambiguous, 250);
    assert_int_equal(weights[LATER], LAST_NS - 250);
    assert_int_equal(within_parent, 651);
    assert_int_equal(rows[INHERITED], LAST_NS);
    dfp_add_series_of(&profile, DFP_WEIGHT_BLOCKED, 1);
    assert_false(dfp_may_sum(&profile, profile.series.items));
    dfp_profile_deinit(&profile);
    dfp_buffer_free(&file);
}

enum { CHUNKS = 4, SAMPLES_A_CHUNK = 5 };

static struct dfp_buffer record_chunks(size_t chunk_ends[CHUNKS])
{
    struct recording r;

    start_recording(&r);
    for (uint64_t chunk = 0; chunk < CHUNKS; chunk++) {
        dfp_writer_scope(r.writer, chunk + 1, 0, &(struct dfp_scope){.start_ns = chunk, .end_ns = chunk + 1});
        for (int i = 0; i < SAMPLES_A_CHUNK; i++)
            take_sample(&r, chunk + 1, "main", i % 2 ? "odd" : "even");
        assert_int_equal(dfp_writer_flush(r.writer, &err), 0);
        chunk_ends[chunk] = (size_t)lseek(r.fd, 0, SEEK_CUR);
    }
    return stop_recording(&r);
}

TEST(a_file_cut_at_any_byte_gives_its_whole_chunks)
{
    size_t chunk_ends[CHUNKS];
    struct dfp_buffer file = record_chunks(chunk_ends);

    for (size_t len = 1, whole = 0; len <= file.len; len++) {
        struct dfp_profile profile;
        whole += whole < CHUNKS && len == chunk_ends[whole];
        assert_int_equal(read_prefix(file, len, &profile), len < 16 ? -EBADMSG : 0);
        assert_int_equal(profile.capture.complete, len == file.len);
        assert_int_equal(dfp_profile_totals(&profile).samples.total, whole * SAMPLES_A_CHUNK);
        assert_int_equal(dfp_profile_totals(&profile).scopes.total, whole);
        dfp_profile_deinit(&profile);
    }
    dfp_buffer_free(&file);
}

TEST(any_flipped_bit_is_refused_with_the_offset_of_its_chunk)
{
    size_t chunk_ends[CHUNKS];
    struct dfp_buffer file = record_chunks(chunk_ends);

    for (size_t bit = 0, start = 0, next = 0; bit < file.len * 8; bit++) {
        struct dfp_profile profile;
        if (bit / 8 == 16)
            start = 16;
        if (next < CHUNKS && bit / 8 == chunk_ends[next])
            start = chunk_ends[next++];
        char *expected = dfp_format("damaged at offset %zu:", start);
        file.data[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(load(&file, 1, &profile), -EBADMSG);
        assert_non_null(strstr(err.cause, expected));
        file.data[bit / 8] ^= 1 << bit % 8;
        free(expected);
        dfp_profile_deinit(&profile);
    }
    dfp_buffer_free(&file);
}

TEST(forgotten_stacks_and_passing_texts_are_merged_again)
{
    struct dfp_profile profile;
    struct recording r;

    start_recording(&r);
    for (uint64_t scope = 1; scope <= 3; scope++) {
        dfp_writer_scope(r.writer, scope, 0, &(struct dfp_scope){0});
        dfp_writer_tag_text(r.writer, scope, dfp_profile_text(&r.tables, "empty"), "");
        dfp_writer_tag_text(r.writer, scope, dfp_profile_text(&r.tables, "id"), scope == 2 ? "b" : "a");
        take_sample(&r, scope, "main", scope == 2 ? "other" : "same");
        assert_int_equal(dfp_writer_flush(r.writer, &err), 0);
        r.tables.stacks.len = 1;
        dfp_row_index_free(&r.tables.stack_index);
        dfp_writer_forget_stacks(r.writer);
    }
    stop_and_load(&r, &profile);

    const struct dfp_sample *samples = profile.series.items[0].samples.items;
    assert_int_equal(profile.stacks.len, 4);
    assert_int_equal(samples[0].stack, samples[2].stack);
    assert_string_equal(dfp_text(&profile, dfp_stack_function(&profile, samples[1].stack)->name), "other");
    for (uint32_t i = 0; i < 6; i++)
        assert_string_equal(dfp_text(&profile, profile.tags.items[i].value), i % 2 == 0 ? ""
                                                                             : i == 3   ? "b"
                                                                                        : "a");
    dfp_profile_deinit(&profile);
}

/* They compress as well as a bomb does. */
TEST(very_regular_rows_stay_readable)
{
    enum { ROWS = 200000 };
    struct dfp_profile profile;
    struct recording r;

    start_recording(&r);
    for (uint64_t i = 1; i <= ROWS; i++)
        dfp_writer_scope(r.writer, i, 0, &(struct dfp_scope){.start_ns = i * 10, .end_ns = i * 10 + 7});
    stop_and_load(&r, &profile);
    assert_int_equal(profile.scopes.len - 1, ROWS);
    for (uint32_t i = 1; i <= ROWS; i++)
        require(profile.scopes.items[i].start_ns == i * 10 && profile.scopes.items[i].duration_ns == 7);
    dfp_profile_deinit(&profile);
}

TEST(a_write_error_sticks)
{
    struct dfp_profile tables;
    int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);

    dfp_profile_init(&tables);
    struct dfp_writer *writer = dfp_writer_open(fd, "x.dfprofile", &tables);
    assert_int_equal(dfp_writer_flush(writer, &err), -ENOSPC);
    err = (struct dfp_error){0};
    assert_int_equal(dfp_writer_finish(writer, &err), -ENOSPC);
    assert_non_null(strstr(err.cause, "x.dfprofile"));
    dfp_writer_close(writer);
    dfp_profile_deinit(&tables);
    close(fd);
}

TEST(the_seeds_of_the_fuzzer_pass_whole_and_changed)
{
    char *pattern =
        dfp_format("%s/tests/data/artifacts/*", getenv("DFPROF_ROOT") ? getenv("DFPROF_ROOT") : ".");
    glob_t seeds;

    assert_int_equal(glob(pattern, 0, NULL, &seeds), 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        struct dfp_buffer seed = {0};
        assert_int_equal(dfp_read_file(seeds.gl_pathv[i], SIZE_MAX, &seed, &err), 0);
        LLVMFuzzerTestOneInput(seed.data, seed.len);
        for (int round = 0; round < 50 && !dfp_artifact_detect(seed.data, seed.len); round++) {
            uint32_t at = below(seed.len), bit = 1 << below(7);
            seed.data[at] ^= bit;
            LLVMFuzzerTestOneInput(seed.data, seed.len);
            seed.data[at] ^= bit;
        }
        dfp_buffer_free(&seed);
    }
    globfree(&seeds);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_round_trips),
        cmocka_unit_test(samples_are_summed_only_where_their_times_decide_nothing),
        cmocka_unit_test(a_file_cut_at_any_byte_gives_its_whole_chunks),
        cmocka_unit_test(any_flipped_bit_is_refused_with_the_offset_of_its_chunk),
        cmocka_unit_test(forgotten_stacks_and_passing_texts_are_merged_again),
        cmocka_unit_test(very_regular_rows_stay_readable),
        cmocka_unit_test(a_write_error_sticks),
        cmocka_unit_test(the_seeds_of_the_fuzzer_pass_whole_and_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
