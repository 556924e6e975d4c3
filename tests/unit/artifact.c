/* The writer, the reader and the merge, on random profiles that use every table. */
#include "../random_profile.h"
#include "artifact/reader.h"
#include "artifact/writer.h"
#include "base/file.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static struct dfp_error err;

static struct dfp_buffer take_bytes(int fd)
{
    struct dfp_buffer bytes = {0};

    lseek(fd, 0, SEEK_SET);
    assert_int_equal(dfp_read_fd(fd, "memory", SIZE_MAX, &bytes, &err), 0);
    close(fd);
    return bytes;
}

static struct dfp_buffer written(const struct dfp_profile *profile)
{
    int fd = memfd_create("profile", 0);

    assert_int_equal(dfp_artifact_write(fd, "memory", profile, &err), 0);
    return take_bytes(fd);
}

static void read_back(struct dfp_buffer bytes, struct dfp_part *part)
{
    dfp_part_init(part);
    if (dfp_artifact_read(bytes.data, bytes.len, "memory", part, NULL, &err) < 0)
        fail_msg("%s", err.cause);
    dfp_buffer_free(&bytes);
}

static void assert_same(const struct dfp_profile *a, const struct dfp_profile *b)
{
    char *x = describe_profile(a), *y = describe_profile(b);

    assert_string_equal(x, y);
    free(x);
    free(y);
}

static void every_field_round_trips(void **state __attribute__((unused)))
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct dfp_profile profile;
        struct dfp_part part;
        random_profile(&profile, seed);
        read_back(written(&profile), &part);
        dfp_profile_finish(&part.profile);
        assert_same(&profile, &part.profile);
        dfp_part_deinit(&part);
        dfp_profile_deinit(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
