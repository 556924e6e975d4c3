#include "base/memory.h"
#include "symbols/cache.h"
#include "symbols/catalog.h"
#include "symbols/kallsyms.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

enum { ADDRESSES = 150 };

static size_t count_entries(const char *pattern)
{
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

enum damage { FLIPPED_BITS, CUT, BLOCKS_MOVED, DAMAGES };

static void damage_entries(const char *pattern, enum damage damage)
{
    glob_t found;
    uint8_t block[4096];

    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int fd = open(found.gl_pathv[i], O_RDWR | O_CLOEXEC);
        off_t size = lseek(fd, 0, SEEK_END);
        for (off_t at = size / 8; damage == FLIPPED_BITS && at < size; at += 1 + rand() % 500) {
            assert_int_equal(pread(fd, block, 1, at), 1);
            *block ^= 1;
            assert_int_equal(pwrite(fd, block, 1, at), 1);
        }
        for (off_t at = 4096; damage == BLOCKS_MOVED && pread(fd, block, 4096, at + 4096) == 4096; at += 4096)
            assert_int_equal(pwrite(fd, block, 4096, at), 4096);
        assert_int_equal(ftruncate(fd, damage == CUT ? size / 2 : size), 0);
        close(fd);
    }
    globfree(&found);
}

/* All that is known of addresses spread over a binary's code, as a new string. */
static char *names_in(const char *path, char *cache_folder)
{
    struct dfp_symbol_options options = {.cache_folder = cache_folder};
    struct dfp_buffer text = {0};
    struct dfp_profile tables;
    struct dfp_image image;
    GElf_Shdr code;

    dfp_profile_init(&tables);
    assert_int_equal(dfp_image_open(&image, path), 0);
    assert_non_null(dfp_image_section(&image, ".text", &code));
    struct dfp_catalog *catalog = dfp_catalog_open(
        &(struct dfp_catalog_request){&options, path, image.build_id.hex, .image = &image}, &tables);
    for (uint64_t i = 1; i < ADDRESSES; i++) {
        uint64_t address = code.sh_addr + code.sh_size / ADDRESSES * i;
        dfp_tail_call_array calls = {0};
        dfp_u32_array frames = {0};
        dfp_catalog_frames(catalog, 0, address, DFP_AS_CAPTURED, &frames);
        dfp_each (id, &frames) {
            struct dfp_frame frame = tables.frames.items[*id];
            struct dfp_function function = tables.functions.items[frame.function];
            dfp_buffer_printf(&text, "%s %s:%u %s:%u;", dfp_text(&tables, function.name),
                              dfp_text(&tables, function.file), function.line, dfp_text(&tables, frame.file),
                              frame.line);
        }
        dfp_catalog_tail_calls(catalog, dfp_catalog_entry(catalog, address), &calls);
        dfp_buffer_printf(&text, "%u\n", calls.len);
        dfp_array_free(&calls);
        dfp_array_free(&frames);
    }
    dfp_catalog_close(catalog);
    dfp_image_close(&image);
    dfp_profile_deinit(&tables);
    return (char *)dfp_buffer_text(&text);
}

static void check_names(const char *path, const char *expected)
{
    char *names = names_in(path, "./sections");

    assert_string_equal(names, expected);
    free(names);
}

static void names_are_the_same_from_a_cold_a_warm_and_a_damaged_cache(void **state)
{
    char *command = dfp_format("objcopy --compress-debug-sections /proc/%d/exe program", getpid());
    Dl_info libc;

    (void)state;
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
    free(command);
    assert_true(dladdr(stdout, &libc));
    const char *paths[] = {"program", libc.dli_fname};
    for (size_t i = 0; i < DFP_COUNT(paths); i++) {
        char *expected = names_in(paths[i], NULL);
        assert_true(i || strstr(expected, "lib/symbols/units.c"));
        check_names(paths[i], expected);
        check_names(paths[i], expected);
        for (enum damage damage = 0; damage < DAMAGES && !i; damage++) {
            damage_entries("sections/*", damage);
            check_names(paths[i], expected);
        }
        free(expected);
    }
}

static void list_kernel(uint64_t base, unsigned count, const char *prefix)
{
    FILE *list = fopen("kallsyms", "we");

    for (unsigned i = 0; i < count; i++)
        fprintf(list, "%lx T %s%u\n", base + i * 0x100, prefix, i);
    fprintf(list, "%lx T _etext\nffffffffc0002000 t late\t[disk]\n", base + count * 0x100);
    assert_int_equal(fclose(list), 0);
}

static void check_kernel(uint64_t base, unsigned count, const char *prefix)
{
    struct dfp_kallsyms *kallsyms = dfp_kallsyms_open("kallsyms");
    char name[32];

    dfp_kallsyms_use_cache(kallsyms, "./kernel");
    for (unsigned i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%s%u", prefix, i);
        assert_string_equal(dfp_kallsyms_find(kallsyms, base + i * 0x100 + i % 2 * 0xff), name);
    }
    assert_null(dfp_kallsyms_find(kallsyms, base - 1));
    assert_null(dfp_kallsyms_find(kallsyms, base + count * 0x100));
    assert_string_equal(dfp_kallsyms_find(kallsyms, 0xffffffffc0002010), "late");
    dfp_kallsyms_close(kallsyms);
}

static void kernel_names_come_from_the_cache_until_it_is_damaged(void **state)
{
    const uint64_t base = 0xffffffff81000000;

    (void)state;
    list_kernel(base, 3000, "first");
    check_kernel(base, 3000, "first");
    list_kernel(base, 3000, "never_read");
    check_kernel(base, 3000, "first");
    list_kernel(base, 3000, "first");
    for (enum damage damage = 0; damage < DAMAGES; damage++) {
        damage_entries("kernel/*", damage);
        check_kernel(base, 3000, "first");
    }

    /* Where the kernel hides its addresses, the cache gives no names either. */
    FILE *list = fopen("kallsyms", "we");
    fputs("0000000000000000 T first0\n", list);
    fclose(list);
    struct dfp_kallsyms *kallsyms = dfp_kallsyms_open("kallsyms");
    dfp_kallsyms_use_cache(kallsyms, "./kernel");
    assert_null(dfp_kallsyms_find(kallsyms, base));
    dfp_kallsyms_close(kallsyms);
}

static bool holds(const char *folder, const char *name, const char *text)
{
    struct dfp_cache_entry entry;
    bool held = dfp_cache_open(&entry, folder, name) && dfp_cache_load(&entry, 0, entry.len) &&
                entry.len == strlen(text) && !memcmp(entry.data, text, entry.len);

    dfp_cache_close(&entry);
    return held;
}

static void make_old_file(const char *path, off_t bytes, time_t used)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    assert_int_equal(ftruncate(fd, bytes), 0);
    assert_int_equal(futimens(fd, (struct timespec[]){{used, 0}, {used, 0}}), 0);
    close(fd);
}

static void the_entries_used_longest_ago_make_room_and_other_files_stay(void **state)
{
    (void)state;
    assert_int_equal(mkdir("bounded", 0700), 0);
    make_old_file("bounded/older.dfcache", DFP_CACHE_LIMIT_BYTES / 2, 1000);
    make_old_file("bounded/newer.dfcache", DFP_CACHE_LIMIT_BYTES / 2, 2000);
    make_old_file("bounded/thesis", DFP_CACHE_LIMIT_BYTES, 1);
    assert_true(dfp_cache_store("bounded", "a", "one", 3));
    assert_int_equal(access("bounded/older.dfcache", F_OK), -1);
    assert_int_equal(count_entries("bounded/*"), 3);
    assert_false(dfp_cache_store("bounded", "b", "", DFP_CACHE_ENTRY_LIMIT_BYTES + 1));
}

static void only_a_private_folder_and_an_entrys_own_name_count(void **state)
{
    struct stat status;

    (void)state;
    assert_true(dfp_cache_store("./home/private", "a", "one", 3) && holds("home/private", "a", "one"));
    assert_int_equal(stat("home/private", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(stat("home/private/a.1.dfcache", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(link("home/private/a.1.dfcache", "home/private/b.1.dfcache"), 0);
    assert_false(holds("home/private", "b", "one"));
    assert_int_equal(chmod("home/private", 0770), 0);
    assert_false(holds("home/private", "a", "one") || dfp_cache_store("home/private", "c", "two", 3));
}

static void a_write_that_fails_or_meets_another_leaves_nothing(void **state)
{
    struct rlimit before;

    (void)state;
    assert_int_equal(mkdir("failing", 0700), 0);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){13, before.rlim_max});
    bool stored = dfp_cache_store("failing", "a", "one", 3);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(stored);

    int other = open("failing", O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(other, LOCK_EX), 0);
    assert_false(dfp_cache_store("failing", "a", "one", 3));
    close(other);
    assert_int_equal(count_entries("failing/*"), 0);

    make_old_file("failing/unfinished.dfcache", 5, 1); /* of a writer that was killed */
    assert_true(dfp_cache_store("failing", "a", "one", 3) && holds("failing", "a", "one"));
    assert_int_equal(count_entries("failing/*"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_the_same_from_a_cold_a_warm_and_a_damaged_cache),
        cmocka_unit_test(kernel_names_come_from_the_cache_until_it_is_damaged),
        cmocka_unit_test(the_entries_used_longest_ago_make_room_and_other_files_stay),
        cmocka_unit_test(only_a_private_folder_and_an_entrys_own_name_count),
        cmocka_unit_test(a_write_that_fails_or_meets_another_leaves_nothing)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
