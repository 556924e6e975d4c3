/* Python frames that are put into small literal stacks, and seeded noise for the fuzzer's checks, which
 * abort. */
#include "../fuzz/python.c" // NOLINT(bugprone-suspicious-include)

#include "base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A letter is a frame of that name, '!' a cut, and a digit ends a run inside the native frame with that
 * number. */
static void write_items(const char *script, struct dfp_buffer *items)
{
    for (; *script; script++) {
        if (*script == '!') {
            dfp_buffer_append(items, &(uint8_t){DFP_PYTHON_CUT}, 1);
        } else if (*script <= '9') {
            dfp_buffer_append(items, &(uint8_t){DFP_PYTHON_RUN_END}, 1);
            dfp_buffer_append(items, &(uint64_t){(uint64_t)(*script - '0') * 64 + 8}, sizeof(uint64_t));
        } else {
            dfp_buffer_append(items, &(uint8_t){DFP_PYTHON_FRAME}, 1);
            dfp_buffer_append(items, &(struct dfp_python_frame){.name_bytes = 1},
                              sizeof(struct dfp_python_frame));
            dfp_buffer_append(items, script, 1);
        }
    }
}

/* The native frames are 1 to 5, leaf first. A stack that is cut ends with '~'. */
static void check(const char *script, bool is_whole, const char *expected)
{
    struct dfp_symbol_options options = {0};
    struct dfp_binaries *binaries = dfp_binaries_open(&options);
    dfp_u32_array locations = {0};
    dfp_u64_array pointers = {0};
    struct dfp_interleaving stack = {binaries, dfp_unwinder_open(binaries), &locations, &pointers, is_whole};
    struct dfp_buffer items = {0}, found = {0};

    for (uint64_t i = 1; i <= 5; i++) {
        dfp_push(&locations, dfp_unwinder_intern(stack.unwinder, (struct dfp_location){.address = i}));
        dfp_push(&pointers, i * 64);
    }
    write_items(script, &items);
    dfp_interleave_python(&stack, items.data, items.len);
    dfp_each (id, &locations) {
        struct dfp_location location = dfp_unwinder_location(stack.unwinder, *id);
        if (location.binary)
            dfp_buffer_printf(&found, "%s", dfp_interpreted_line_at(location.address).function);
        else
            dfp_buffer_printf(&found, "%d", (int)location.address);
    }
    dfp_buffer_printf(&found, "%s", stack.is_whole ? "" : "~");
    assert_string_equal(dfp_buffer_text(&found), expected);
    dfp_buffer_free(&items);
    dfp_buffer_free(&found);
    dfp_array_free(&locations);
    dfp_array_free(&pointers);
    dfp_unwinder_close(stack.unwinder);
    dfp_binaries_close(binaries);
}

static void each_run_replaces_its_evaluator(void **state)
{
    (void)state;
    check("ab2c4", true, "1ab3c5");
    check("a1", true, "a2345");
    check("2c4", true, "123c5"); /* an evaluator that has yet to start a frame stays */
}

static void a_run_that_is_on_another_stack_is_left_out(void **state)
{
    (void)state;
    check("a0b4", true, "12345");
    check("a2b9", true, "1a345");
    check("a4b2", true, "123a5");
    check("ab", true, "12345");
}

static void cuts_are_marked(void **state)
{
    (void)state;
    check("a2b7c9", false, "1a34bc~");
    check("ab!2", true, "1ab~");
    check("a2b!9", true, "1a345");
}

static void noise_does_no_harm(void **state)
{
    uint64_t words[256];
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < DFP_COUNT(words); i++)
            words[i] = rand_r(&seed) % 2 ? 0 : rand_r(&seed) % 200 * 8;
        LLVMFuzzerTestOneInput((const uint8_t *)words, sizeof words - round % 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_run_replaces_its_evaluator),
                                       cmocka_unit_test(a_run_that_is_on_another_stack_is_left_out),
                                       cmocka_unit_test(cuts_are_marked),
                                       cmocka_unit_test(noise_does_no_harm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
