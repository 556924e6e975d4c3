/* Replays the import fuzzer's seeds and past crashes: each whole, cut at every length, and with bytes
 * changed. The fuzzer's own checks abort. */
#include "../fuzz/import.c" // NOLINT(bugprone-suspicious-include)

#include "base/file.h"
#include "base/memory.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The copy has no spare byte, so that a sanitizer sees any read past the end. */
static void replay(const uint8_t *data, size_t len)
{
    uint8_t *copy = memcpy(dfp_alloc(len, 1), data, len);

    LLVMFuzzerTestOneInput(copy, len);
    free(copy);
}

static void replay_file(const char *path)
{
    struct dfp_buffer bytes = {0};
    struct dfp_error err;

    assert_int_equal(dfp_read_file(path, 1 << 16, &bytes, &err), 0);
    replay(bytes.data, bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t bit = 1 << i % 8;
        replay(bytes.data, i);
        bytes.data[i] ^= bit;
        replay(bytes.data, bytes.len);
        bytes.data[i] ^= bit;
    }
    dfp_buffer_free(&bytes);
}

static void every_input_is_refused_or_gives_a_sound_profile(void **state)
{
    char *pattern = dfp_format("%s/tests/data/imports/*/*", getenv("DFPROF_ROOT"));
    glob_t found;

    (void)state;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        replay_file(found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_input_is_refused_or_gives_a_sound_profile)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
