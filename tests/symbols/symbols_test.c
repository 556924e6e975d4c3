#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "symbols/binary.h"
#include "symbols/demangle.h"
#include "symbols/jit_names.h"
#include "symbols/kallsyms.h"
#include "symbols/namer.h"
#include "unwind/unwind.h"

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static const struct dfp_symbol_options no_options;

static void write_file(const char *path, const void *bytes, size_t len)
{
    FILE *file = fopen(path, "we");

    assert_int_equal(fwrite(bytes, 1, len, file), len);
    assert_int_equal(fclose(file), 0);
}

static void a_space_holds_the_latest_mapping_of_each_address(void **state)
{
    enum { ADDRESSES = 200 };
    struct dfp_binaries *binaries = dfp_binaries_open(&no_options);
    struct dfp_space *space = dfp_space_open(binaries);
    struct dfp_binary *expected[ADDRESSES] = {0};
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 500; round++) {
        int start = rand_r(&seed) % ADDRESSES, len = rand_r(&seed) % DFP_MIN(ADDRESSES - start, 30);
        struct dfp_binary *binary = dfp_binaries_find(
            binaries, &(struct dfp_mapping){.pid = 1 + rand_r(&seed) % 4, .path = "//anon"});
        uint64_t layout = dfp_space_layout(space);

        dfp_space_map(space, start, len, 0, binary);
        for (int at = start; at < start + len; at++) {
            assert_true(expected[at] == binary || dfp_space_layout(space) != layout);
            expected[at] = binary;
        }
        for (int at = 0; at < ADDRESSES; at++)
            assert_ptr_equal(dfp_space_locate(space, at).binary, expected[at]);
    }
    dfp_space_close(space);
    dfp_binaries_close(binaries);
}

static void forks_that_run_no_generated_code_keep_no_memory(void **state)
{
    struct dfp_binaries *binaries = dfp_binaries_open(&no_options);
    struct dfp_space *parent = dfp_space_open(binaries);

    (void)state;
    dfp_space_map(parent, 0, 1, 0, dfp_binaries_find(binaries, &(struct dfp_mapping){.pid = 1, .path = ""}));
    for (pid_t pid = 2; pid < 100; pid++)
        dfp_space_close(dfp_space_fork(parent, pid));
    struct dfp_space *child = dfp_space_fork(parent, 100);
    const struct dfp_binary *jit = dfp_space_locate(child, 0).binary;
    assert_true(jit->id == 1 && jit->pid == 100 && jit->parent == dfp_space_locate(parent, 0).binary);
    dfp_space_close(child);
    dfp_space_close(parent);
    dfp_binaries_close(binaries);
}

static const char *jit_name(struct dfp_jit_names *names, struct dfp_profile *tables, uint64_t time_ns)
{
    uint32_t frame = dfp_jit_names_frame(names, 0x1008, time_ns);
    return dfp_text(tables, tables->functions.items[tables->frames.items[frame].function].name);
}

/* A perf map has no times, so of a sample from before either map was seen, nothing tells whose code it ran.
 */
static void code_that_may_be_a_parents_or_its_childs_has_no_name(void **state)
{
    static const char *const maps[] = {"1000 10 old\n", "1000 10 new\n"};
    uint64_t forked_ns = dfp_now_ns() - DFP_SECOND;
    struct dfp_jit_files *files[2];
    struct dfp_jit_names *names[2];
    struct dfp_profile tables;
    char paths[2][32];

    (void)state;
    dfp_profile_init(&tables);
    for (int i = 0; i < 2; i++) {
        pid_t pid = (1 << 23) + 2 * getpid() + i; /* no kernel gives one so high */
        snprintf(paths[i], sizeof paths[i], "/tmp/perf-%d.map", pid);
        write_file(paths[i], maps[i], strlen(maps[i]));
        files[i] = dfp_jit_files_open(pid);
        names[i] = dfp_jit_names_open(files[i], i ? names[0] : NULL, forked_ns, &tables);
    }
    assert_string_equal(jit_name(names[1], &tables, forked_ns + 1), "[anonymous code]");
    assert_string_equal(jit_name(names[0], &tables, forked_ns + 1), "old");
    assert_string_equal(jit_name(names[1], &tables, dfp_now_ns()), "new");
    for (int i = 0; i < 2; i++) {
        dfp_jit_names_close(names[i]);
        dfp_jit_files_close(files[i]);
        unlink(paths[i]);
    }
    dfp_profile_deinit(&tables);
}

static void clones_and_versions_count_as_their_function(void **state)
{
    static const char *const cases[][2] = {{"parse.constprop.0.isra.0", "parse"},
                                           {"parse.cold", "parse"},
                                           {"_ZN2ns1fEi.llvm.1234", "ns::f(int)"},
                                           {"memcpy@@GLIBC_2.14", "memcpy"},
                                           {"runtime.main.func1", "runtime.main.func1"},
                                           {"work._omp_fn.0", "work._omp_fn.0"},
                                           {".cold", ".cold"},
                                           {"_Z", "_Z"},
                                           {"_Run", "_Run"}};
    struct dfp_buffer name = {0};

    (void)state;
    for (size_t i = 0; i < DFP_COUNT(cases); i++) {
        dfp_demangle(cases[i][0], &name);
        assert_string_equal(dfp_buffer_text(&name), cases[i][1]);
    }
    dfp_buffer_free(&name);
}

static void kernel_addresses_take_only_their_own_names(void **state)
{
    static const char list[] = "ffffffff81000000 T first\n"
                               "ffffffff81000100 t second\n"
                               "ffffffff81000200 T _etext\n"
                               "ffffffff81000300 D some_data\n"
                               "ffffffffc0002000 t late\t[disk]\n"
                               "ffffffffc0001000 t early\t[net]\n";

    (void)state;
    write_file("kallsyms", list, strlen(list));
    struct dfp_kallsyms *kallsyms = dfp_kallsyms_open("kallsyms");
    assert_string_equal(dfp_kallsyms_find(kallsyms, 0xffffffff810000ff), "first");
    assert_string_equal(dfp_kallsyms_find(kallsyms, 0xffffffffc0001010), "early");
    assert_string_equal(dfp_kallsyms_find(kallsyms, 0xffffffffc0002010), "late");
    assert_string_equal(dfp_kallsyms_find(kallsyms, 0xffffffff81000100), "second");
    assert_null(dfp_kallsyms_find(kallsyms, 0xffffffff80000000));
    assert_null(dfp_kallsyms_find(kallsyms, 0xffffffff81000210));
    assert_null(dfp_kallsyms_find(kallsyms, 0xffffffff81000310));
    assert_null(dfp_kallsyms_find(kallsyms, 0xffffffffc0102000));
    dfp_kallsyms_close(kallsyms);
}

static const char *name_of(struct dfp_namer *namer, const struct dfp_profile *tables,
                           struct dfp_location location)
{
    dfp_u32_array frames = {0};

    dfp_namer_frames(namer, location, &frames);
    uint32_t function = tables->frames.items[frames.items[0]].function;
    dfp_array_free(&frames);
    return dfp_text(tables, tables->functions.items[function].name);
}

/* `cp` empties a file in place, under the collector's mapping of it. */
static void a_binary_emptied_in_place_loses_its_names_and_nothing_else(void **state)
{
    struct dfp_binaries *binaries = dfp_binaries_open(&no_options);
    struct dfp_space *space = dfp_space_open(binaries);
    struct dfp_unwinder *unwinder = dfp_unwinder_open(binaries);
    struct dfp_buffer program = {0};
    dfp_u32_array locations = {0};
    struct dfp_profile tables;
    struct dfp_error err;
    char path[4096];

    (void)state;
    assert_int_equal(dfp_read_file("/proc/self/exe", SIZE_MAX / 2, &program, &err), 0);
    write_file("copy", program.data, program.len);
    struct dfp_binary *copy =
        dfp_binaries_find(binaries, &(struct dfp_mapping){.path = realpath("copy", path)});
    struct dfp_location entry = {copy, copy->for_naming.header.e_entry, DFP_KIND_NATIVE};
    dfp_space_map(space, 0, program.len, 0, copy);
    dfp_profile_init(&tables);
    struct dfp_namer *namer = dfp_namer_open(binaries, &tables);
    assert_string_equal(name_of(namer, &tables, entry), "_start");

    assert_int_equal(truncate("copy", 0), 0);
    entry.address += 4;
    assert_memory_equal(name_of(namer, &tables, entry), "copy+0x", 7);
    struct dfp_snapshot snapshot = {.registers[DFP_RIP] = entry.address, .known = UINT32_MAX};
    assert_int_equal(dfp_unwind(unwinder, space, &snapshot, &locations), DFP_UNWIND_NO_RULE);

    dfp_namer_close(namer);
    dfp_profile_deinit(&tables);
    dfp_array_free(&locations);
    dfp_buffer_free(&program);
    dfp_unwinder_close(unwinder);
    dfp_space_close(space);
    dfp_binaries_close(binaries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, since cmocka takes back the SIGBUS handler after each test. */
        cmocka_unit_test(a_binary_emptied_in_place_loses_its_names_and_nothing_else),
        cmocka_unit_test(a_space_holds_the_latest_mapping_of_each_address),
        cmocka_unit_test(forks_that_run_no_generated_code_keep_no_memory),
        cmocka_unit_test(code_that_may_be_a_parents_or_its_childs_has_no_name),
        cmocka_unit_test(clones_and_versions_count_as_their_function),
        cmocka_unit_test(kernel_addresses_take_only_their_own_names)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
