/* The unwinder on small literal stacks: one for each kind of rule, and one for each reason to stop. The code
 * below is never run. It gives the stacks real instructions and real CFI to refer to. */
#include "base/memory.h"
#include "unwind/unwind.h"

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#define HERE(name) ".globl " #name "; " #name ":"
#define WITH_CFI(name, body) #name ": .cfi_startproc;" body "; .cfi_endproc; ud2;"

/* clang-format off */
__asm__(".pushsection .text;"
    WITH_CFI(root, ".cfi_undefined %rip; call *%rax;" HERE(in_root) "call no_cfi;" HERE(after_no_cfi) "ud2")
    WITH_CFI(leaf, "nop;" HERE(in_leaf) "ret")
    WITH_CFI(saver, "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; call *%rax;"
                    HERE(in_saver) "ud2")
    WITH_CFI(framed, "push %rbp; .cfi_offset %rbp, -16; mov %rsp, %rbp; .cfi_def_cfa %rbp, 16;"
                     "sub $16, %rsp; call *%rax;" HERE(in_framed) "ud2")
    /* The CFA is the word at the stack pointer: DW_OP_breg7 0, DW_OP_deref. */
    WITH_CFI(computed, ".cfi_escape 0x0f, 3, 0x77, 0, 0x06;" HERE(in_computed) "ud2")
    /* DW_OP_breg7 16, DW_OP_dup, DW_OP_drop: the rules do not know DW_OP_dup. */
    WITH_CFI(exotic, ".cfi_escape 0x0f, 4, 0x77, 16, 0x12, 0x13;" HERE(in_exotic) "ud2")
    WITH_CFI(on_rax, ".cfi_def_cfa %rax, 8; call *%rax;" HERE(in_on_rax) "ud2")
    WITH_CFI(trampoline, ".cfi_signal_frame; nop;" HERE(handler_returns) "ud2")
    WITH_CFI(interrupted, "push %rax; .cfi_def_cfa_offset 16; pop %rax; .cfi_def_cfa_offset 8;"
                          HERE(after_pop) "ret")
    "no_cfi:" HERE(in_no_cfi) "cpuid; ud2;"
    HERE(in_stub) "add $8, %rsp; ret;"
    "syscall;" HERE(after_clone) "test %rax, %rax; jl 1f; jz 1f; ret; 1: ud2;"
    HERE(fiber_returns) "mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi;"
    ".balign 32; .fill 32, 1, 0xcc;" HERE(continuation) "cpuid; ud2;"
    ".popsection");
/* clang-format on */

extern const char in_root[], after_no_cfi[], in_leaf[], in_saver[], in_framed[], in_computed[], in_exotic[],
    in_on_rax[], handler_returns[], after_pop[], in_no_cfi[], in_stub[], after_clone[], fiber_returns[],
    continuation[];

enum { STACK = 0x10000, GENERATED = 0x20000, UNMAPPED = 0x30000 };

#define AT(label) ((uint64_t)(label))
#define SLOT(index) (STACK + (index)*DFP_WORD)
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / DFP_WORD

static struct dfp_binaries *binaries;
static struct dfp_space *space;
static struct dfp_unwinder *unwinder;
static dfp_u32_array locations;

static struct dfp_snapshot stopped(uint64_t pc, uint64_t fp, const uint64_t *stack, size_t words)
{
    return (struct dfp_snapshot){.registers = {[DFP_PC] = pc, [DFP_SP] = STACK, [DFP_FP] = fp},
                                 .known = DFP_BIT(DFP_REGISTER_COUNT) - 1,
                                 .stack = (const uint8_t *)stack,
                                 .stack_bytes = words * DFP_WORD};
}

static void expect_frame(uint32_t depth, uint64_t runtime_addr)
{
    struct dfp_location found = dfp_unwinder_location(unwinder, locations.items[depth]);

    assert_ptr_equal(found.binary, dfp_space_locate(space, runtime_addr).binary);
    assert_int_equal(found.address, dfp_space_locate(space, runtime_addr).address);
}

/* `callers` are the addresses of the frames after the leaf. */
static void expect(struct dfp_snapshot snapshot, enum dfp_unwind_end end, const uint64_t *callers,
                   size_t count)
{
    assert_int_equal(dfp_unwind(unwinder, space, &snapshot, &locations), end);
    assert_int_equal(locations.len, count + 1);
    expect_frame(0, snapshot.registers[DFP_PC]);
    for (uint32_t i = 0; i < count; i++)
        expect_frame(i + 1, callers[i]);
}

#define NO_CALLERS NULL, 0
#define CALL(label) (AT(label) - 1)
#define TEST(name) static void name(__attribute__((unused)) void **state)

static enum dfp_frame_kind kind_at(uint32_t depth)
{
    return dfp_unwinder_location(unwinder, locations.items[depth]).kind;
}

/* ---- Kinds of rule ---- */

TEST(offsets_restore_the_register_that_the_next_frame_counts_from)
{
    expect(stopped(AT(in_leaf), 0, WORDS(AT(in_saver), SLOT(5), AT(in_framed), 0, 0, 0, AT(in_root))),
           DFP_UNWIND_ROOT, WORDS(CALL(in_saver), CALL(in_framed), CALL(in_root)));
    const uint64_t stack_pointers[] = {SLOT(0), SLOT(1), SLOT(3), SLOT(7)};
    assert_int_equal(dfp_unwinder_stack_pointers(unwinder)->len, 4);
    assert_memory_equal(dfp_unwinder_stack_pointers(unwinder)->items, stack_pointers, sizeof stack_pointers);
    assert_int_equal(kind_at(1), DFP_KIND_NATIVE);
}

TEST(an_unknown_frame_pointer_is_worked_out_from_the_prologue)
{
    struct dfp_snapshot blocked = stopped(AT(in_framed), 0, WORDS(0, AT(in_saver), 0, AT(in_root)));

    blocked.known = DFP_BIT(DFP_SP) | DFP_BIT(DFP_PC);
    expect(blocked, DFP_UNWIND_ROOT, WORDS(CALL(in_root)));
}

TEST(an_expression_gives_the_cfa)
{
    expect(stopped(AT(in_computed), 0, WORDS(SLOT(3), AT(in_saver), AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(CALL(in_root)));
}

TEST(libunwind_takes_an_expression_that_the_rules_cannot)
{
    expect(stopped(AT(in_exotic), 0, WORDS(AT(in_saver), AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(CALL(in_root)));
}

/* One byte earlier, the interrupted function would still have a word pushed. */
TEST(a_signal_frame_leads_to_the_very_instruction_that_was_interrupted)
{
    expect(stopped(AT(in_leaf), 0, WORDS(AT(handler_returns), AT(after_pop), AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(AT(handler_returns), AT(after_pop), CALL(in_root)));
    assert_int_equal(kind_at(1), DFP_KIND_SIGNAL);
}

TEST(a_fiber_ends_where_makecontext_has_it_return)
{
    expect(stopped(AT(in_leaf), 0, WORDS(AT(fiber_returns), AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(AT(fiber_returns)));
}

TEST(a_stub_is_read_from_its_instructions)
{
    expect(stopped(AT(in_stub), 0, WORDS(AT(in_saver), AT(in_root))), DFP_UNWIND_ROOT, WORDS(CALL(in_root)));
    expect(stopped(AT(in_stub), 0, WORDS(0, AT(in_leaf))), DFP_UNWIND_NO_RULE, NO_CALLERS);
}

TEST(clone_returns_in_the_parent_and_is_the_root_in_the_child)
{
    struct dfp_snapshot snapshot = stopped(AT(after_clone), 0, WORDS(AT(in_root)));

    expect(snapshot, DFP_UNWIND_ROOT, NO_CALLERS);
    snapshot.registers[DFP_RESULT] = 1234;
    expect(snapshot, DFP_UNWIND_ROOT, WORDS(CALL(in_root)));
}

TEST(code_without_cfi_follows_its_frame_pointer)
{
    expect(stopped(AT(in_no_cfi), SLOT(1), WORDS(0, 0, AT(after_no_cfi))), DFP_UNWIND_ROOT,
           WORDS(CALL(after_no_cfi)));
    expect(stopped(GENERATED, SLOT(0), WORDS(SLOT(2), GENERATED + 9, 0, AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(GENERATED + 8, CALL(in_root)));
    assert_int_equal(kind_at(1), DFP_KIND_JIT);
}

TEST(a_continuation_is_not_taken_for_the_function_before_it)
{
    expect(stopped(AT(in_leaf), SLOT(1), WORDS(AT(continuation), 0, AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(AT(continuation), CALL(in_root)));
}

TEST(the_kernels_chain_is_believed_only_above_frames_that_keep_a_record)
{
    struct dfp_snapshot snapshot = stopped(AT(in_framed), SLOT(1000), WORDS(0));
    uint64_t chain[] = {AT(in_framed), AT(in_framed), AT(in_root)};

    snapshot.chain = chain;
    snapshot.chain_len = DFP_COUNT(chain);
    expect(snapshot, DFP_UNWIND_ROOT, WORDS(CALL(in_framed), CALL(in_root)));
    chain[1] = AT(in_saver);
    expect(snapshot, DFP_UNWIND_COPY_ENDED, WORDS(CALL(in_saver)));
}

/* ---- Reasons to stop ---- */

TEST(a_cut_stack_is_not_completed_from_an_earlier_one)
{
    expect(stopped(AT(in_leaf), 0, WORDS(AT(in_saver), 0, AT(in_root))), DFP_UNWIND_ROOT,
           WORDS(CALL(in_saver), CALL(in_root)));
    expect(stopped(AT(in_leaf), 0, WORDS(AT(in_saver), 0)), DFP_UNWIND_COPY_ENDED, WORDS(CALL(in_saver)));
}

TEST(a_stack_ends_at_the_limit_of_frames)
{
    static uint64_t stack[2 * DFP_MAX_FRAMES + 2];
    struct dfp_snapshot snapshot = stopped(AT(in_saver), 0, stack, DFP_COUNT(stack));

    for (size_t i = 0; i < DFP_COUNT(stack); i++)
        stack[i] = AT(in_saver);
    assert_int_equal(dfp_unwind(unwinder, space, &snapshot, &locations), DFP_UNWIND_COPY_ENDED);
    assert_int_equal(locations.len, DFP_MAX_FRAMES);
}

TEST(there_is_no_rule_without_code_or_without_its_register)
{
    expect(stopped(UNMAPPED, SLOT(0), WORDS(0, AT(in_root))), DFP_UNWIND_NO_RULE, NO_CALLERS);
    expect(stopped(AT(in_leaf), 0, WORDS(AT(in_on_rax), 0, 0)), DFP_UNWIND_NO_RULE, WORDS(CALL(in_on_rax)));
}

/* The word at the stack pointer is a return address, so the record is that of a caller. */
TEST(a_frame_record_of_another_function_is_no_rule)
{
    expect(stopped(AT(in_no_cfi), SLOT(1), WORDS(AT(in_framed), 0, AT(in_root))), DFP_UNWIND_NO_RULE,
           NO_CALLERS);
}

TEST(a_caller_outside_all_code_or_below_its_callee_is_a_bad_frame)
{
    expect(stopped(AT(in_leaf), 0, WORDS(UNMAPPED)), DFP_UNWIND_BAD_FRAME, NO_CALLERS);
    expect(stopped(AT(in_framed), SLOT(-2), WORDS(AT(in_root))), DFP_UNWIND_BAD_FRAME, NO_CALLERS);
}

TEST(equal_interpreted_lines_are_one_location)
{
    struct dfp_interpreted_line line = {"parse", "app.py", 10, 12};
    struct dfp_location location = dfp_binaries_interpreted(binaries, "[python]", &line);
    uint32_t id = dfp_unwinder_intern(unwinder, location);

    assert_int_equal(dfp_unwinder_location(unwinder, id).kind, DFP_KIND_INTERPRETED);
    assert_string_equal(dfp_interpreted_line_at(location.address).file, "app.py");
    assert_int_equal(dfp_unwinder_intern(unwinder, dfp_binaries_interpreted(binaries, "[python]", &line)),
                     id);
    line.line++;
    assert_int_not_equal(dfp_unwinder_intern(unwinder, dfp_binaries_interpreted(binaries, "[python]", &line)),
                         id);
}

int main(void)
{
    static const struct dfp_symbol_options options;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_restore_the_register_that_the_next_frame_counts_from),
        cmocka_unit_test(an_unknown_frame_pointer_is_worked_out_from_the_prologue),
        cmocka_unit_test(an_expression_gives_the_cfa),
        cmocka_unit_test(libunwind_takes_an_expression_that_the_rules_cannot),
        cmocka_unit_test(a_signal_frame_leads_to_the_very_instruction_that_was_interrupted),
        cmocka_unit_test(a_fiber_ends_where_makecontext_has_it_return),
        cmocka_unit_test(a_stub_is_read_from_its_instructions),
        cmocka_unit_test(clone_returns_in_the_parent_and_is_the_root_in_the_child),
        cmocka_unit_test(code_without_cfi_follows_its_frame_pointer),
        cmocka_unit_test(a_continuation_is_not_taken_for_the_function_before_it),
        cmocka_unit_test(the_kernels_chain_is_believed_only_above_frames_that_keep_a_record),
        cmocka_unit_test(a_cut_stack_is_not_completed_from_an_earlier_one),
        cmocka_unit_test(a_stack_ends_at_the_limit_of_frames),
        cmocka_unit_test(there_is_no_rule_without_code_or_without_its_register),
        cmocka_unit_test(a_frame_record_of_another_function_is_no_rule),
        cmocka_unit_test(a_caller_outside_all_code_or_below_its_callee_is_a_bad_frame),
        cmocka_unit_test(equal_interpreted_lines_are_one_location),
    };

    binaries = dfp_binaries_open(&options);
    space = dfp_space_open(binaries);
    unwinder = dfp_unwinder_open(binaries);
    dfp_space_load(space, getpid());
    dfp_space_map(space, GENERATED, 4096, 0, dfp_binaries_find(binaries, &(struct dfp_mapping){.path = ""}));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    dfp_array_free(&locations);
    dfp_unwinder_close(unwinder);
    dfp_space_close(space);
    dfp_binaries_close(binaries);
    return failed;
}
