/* Replays seeds for the fuzzer of times, cut at every length and with each byte changed. Its own checks
 * abort. */
#include "../fuzz/times.c" // NOLINT(bugprone-suspicious-include)

#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void any_text_gives_an_error_or_a_window_in_the_capture(void **state __attribute__((unused)))
{
    static const char *const seeds[] = {
        "23:00:10.5\n01:00+01:00\n1700000500000000000:-60000000000 1700009000000000000:5",
        "2023-11-15T03:00:00,25Z\n20231115T040000\n1700000000000000001:4611686018427387903",
        "\n2023-11-15 09:30 UTC\n1700000000000000001:-4611686018427387903\n5m",
        "99999999999h\n2115-12-31\n\n", "\n\n\n5124095h"};

    for (size_t seed = 0; seed < DFP_COUNT(seeds); seed++) {
        char *text = strdup(seeds[seed]);
        for (size_t i = 0, len = strlen(text); i < len; i++) {
            LLVMFuzzerTestOneInput((uint8_t *)text, i + 1);
            for (const char *other = "09-:"; *other; other++) {
                text[i] = *other;
                LLVMFuzzerTestOneInput((uint8_t *)text, len);
            }
            text[i] = seeds[seed][i];
        }
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_text_gives_an_error_or_a_window_in_the_capture)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
