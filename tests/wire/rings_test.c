/* Replays the ring fuzzer's seeds and past crashes, and seeded noise. The fuzzer's own checks abort. */
#include "../fuzz/rings.c" // NOLINT(bugprone-suspicious-include)

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void every_seed_gives_valid_files(void **state)
{
    char *pattern = dfp_format("%s/tests/data/rings/*", getenv("DFPROF_ROOT"));
    glob_t found;

    (void)state;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct dfp_buffer bytes = {0};
        assert_int_equal(dfp_read_file(found.gl_pathv[i], 1 << 16, &bytes, &err), 0);
        LLVMFuzzerTestOneInput(bytes.data, bytes.len);
        dfp_buffer_free(&bytes);
    }
    globfree(&found);
    free(pattern);
}

/* Each input has rings of markers to start with, and few steps that would damage them. */
static void noise_gives_valid_files(void **state)
{
    uint8_t input[2000];
    unsigned seed = 1;

    (void)state;
    for (unsigned settings = 0; settings < 64; settings++) {
        input[0] = settings;
        for (size_t at = 1; at < sizeof input; at++) {
            do
                input[at] = at < 64 ? rand_r(&seed) & 0x60 : rand_r(&seed) & 0x7f;
            while (at >= 64 && input[at] % STEP_COUNT < WRITE_RECORD && rand_r(&seed) % 8);
        }
        LLVMFuzzerTestOneInput(input, sizeof input);
    }
}

/* One thread has rings of markers, of births and of frees. Any byte of a step may be taken for the next. */
static void noisy_blocks_give_valid_files(void **state)
{
    static const uint8_t steps[] = {WRITE_BIRTH + STEP_COUNT, WRITE_BIRTH + STEP_COUNT,
                                    WRITE_BIRTH + STEP_COUNT, WRITE_FREE + 2 * STEP_COUNT,
                                    WRITE_RECORD + 1,         WRITE_RECORD + 2,
                                    WRITE_RECORD + 4,         ROUND,
                                    FLUSH + STEP_COUNT};
    uint8_t input[1000] = {
        0, INTRODUCE + STEP_COUNT, 1, 0xe1, INTRODUCE + 2 * STEP_COUNT, 1, 0xf1, INTRODUCE, 1, 1};
    unsigned seed = 1;

    (void)state;
    blocks_read = 0;
    for (uint8_t settings = 16; settings < 32; settings++) {
        input[0] = settings;
        for (size_t at = 16; at < sizeof input; at++)
            input[at] = rand_r(&seed) % 64 ? steps[rand_r(&seed) % sizeof steps] : rand_r(&seed);
        LLVMFuzzerTestOneInput(input, sizeof input);
    }
    assert_true(blocks_read > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_seed_gives_valid_files),
                                       cmocka_unit_test(noise_gives_valid_files),
                                       cmocka_unit_test(noisy_blocks_give_valid_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
