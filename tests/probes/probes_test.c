#include "base/memory.h"
#include "probes/arguments.h"
#include "probes/functions.h"
#include "probes/x86_64_instructions.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

static void names_fit_as_people_write_them(void **state)
{
    static const char *const fitting[][2] = {{"a::B<int>::run(char const*) const", "B::run"},
                                             {"a::B<int>::run(char const*) const", "a::B<int>::run"},
                                             {"f(char const*, ...)", "f(char const *,...)"},
                                             {"(anonymous namespace)::work()", "work"},
                                             {"a::name[abi:cxx11](int)", "a::name"},
                                             {"A::operator()(int)", "A::operator()"},
                                             {"A::operator<(A const&)", "A::operator<"},
                                             {"<x::Y<T> as z::Trait<U>>::call", "Y::call"},
                                             {"<x::Y>::new", "x::Y::new"}};
    static const char *const not_fitting[][2] = {
        {"reparse", "parse"}, {"a::run(int)", "run(long)"}, {"a::run()", "::run"}};

    (void)state;
    for (size_t i = 0; i < DFP_COUNT(fitting); i++)
        assert_true(dfp_function_name_fits(fitting[i][0], fitting[i][1]));
    for (size_t i = 0; i < DFP_COUNT(not_fitting); i++)
        assert_false(dfp_function_name_fits(not_fitting[i][0], not_fitting[i][1]));
}

static void cxx_punctuation_does_not_split_a_spec(void **state)
{
    struct dfp_probe_specs specs;
    struct dfp_error err;

    (void)state;
    assert_int_equal(dfp_probe_specs_parse(&specs, "A::operator==\n log = say(char const*, ...)@libx \r",
                                           NULL, "A::operator==:side=arg1", &err),
                     0);
    assert_string_equal(specs.items[0].begin.function, "A::operator==");
    assert_string_equal(specs.items[0].tags[0].key, "side");
    assert_string_equal(specs.items[1].name, "log");
    assert_string_equal(specs.items[1].begin.function, "say(char const*, ...)");
    assert_true(dfp_point_allows_file(&specs.items[1].begin, "/lib/libx.so.1"));
    assert_false(dfp_point_allows_file(&specs.items[1].begin, "/lib/libxml.so.1"));
    dfp_probe_specs_free(&specs);
}

static void operands_are_read_with_their_size_and_sign(void **state)
{
    static const char list[] = "-4@%edi 1@%r9b -2@8(%rsp) 8@$7 8@16(%rax) 8@name(%rip) 8f@%xmm0";
    static const int64_t values[] = {-1, 0x34, -2, 7};
    static const int16_t stack[8] = {[4] = -2};
    struct dfp_snapshot hit = {.registers = {[DFP_RDI] = 0xffffffff, [DFP_R9] = 0x1234, [DFP_RSP] = 4096},
                               .stack = (const uint8_t *)stack,
                               .stack_bytes = sizeof stack};

    (void)state;
    for (uint32_t i = 0; i < 8; i++) {
        struct dfp_argument argument = dfp_probe_argument(list, i);
        uint64_t word;
        assert_int_equal(dfp_argument_read(&argument, &hit, &word), i < DFP_COUNT(values));
        if (i < DFP_COUNT(values))
            assert_int_equal(dfp_argument_narrow(&argument, word), values[i]);
    }
}

/* The C library has hand-written code for every vector extension. Each line is "ADDRESS:\tBYTES\tTEXT". */
static void lengths_and_returns_agree_with_objdump(void **state)
{
    FILE *listing = popen("objdump -d -j .text --insn-width=16 /lib/x86_64-linux-gnu/libc.so.6", "r");
    char line[512];
    int checked = 0;

    (void)state;
    while (fgets(line, sizeof line, listing)) {
        char *at = strchr(line, '\t'), *text = at ? strchr(at + 1, '\t') : NULL;
        uint8_t code[32] = {0};
        uint32_t len = 0;
        if (!text)
            continue;
        for (at++; *at != ' ' && *at != '\t'; at += 3)
            code[len++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
        struct dfp_instruction instruction = dfp_decode_instruction(code, sizeof code);
        if (code[0] == 0x9b) /* objdump takes fwait for a part of what follows */
            continue;
        assert_int_equal(instruction.len, len);
        assert_int_equal(instruction.flow == DFP_FLOW_RETURN, strstr(text, "\tret") || strstr(text, " ret"));
        assert_int_equal(dfp_decode_instruction(code, len - 1).len, 0);
        checked++;
    }
    pclose(listing);
    assert_true(checked > 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_fit_as_people_write_them),
                                       cmocka_unit_test(cxx_punctuation_does_not_split_a_spec),
                                       cmocka_unit_test(operands_are_read_with_their_size_and_sign),
                                       cmocka_unit_test(lengths_and_returns_agree_with_objdump)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
