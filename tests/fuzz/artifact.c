/* The .dfprofile reader, then the writer and the exports on whatever it accepts. No mutation gets past the
 * checksums, so an input without the magic is taken as sections and wrapped in sound chunks, which end at
 * each CHUNK_BREAK. */
#include "../support/random_profile.h"
#include "artifact/container.h"
#include "artifact/reader.h"
#include "artifact/schema.h"
#include "artifact/writer.h"
#include "base/file.h"
#include "formats/write/export.h"
#include "profile/totals.h"

#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_BREAK "\xff<>\xff"
enum { MOST_ROWS_TO_WRITE = 2000 };

static struct dfp_error err;

#define require(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s (%s)\n", #condition, err.cause), abort()))

static struct dfp_buffer take_bytes(int fd)
{
    struct dfp_buffer bytes = {0};

    lseek(fd, 0, SEEK_SET);
    require(dfp_read_fd(fd, "memory", SIZE_MAX, &bytes, &err) == 0);
    close(fd);
    return bytes;
}

static struct dfp_buffer written(const struct dfp_profile *profile)
{
    int fd = memfd_create("profile", 0);

    require(dfp_artifact_write(fd, "memory", profile, &err) == 0);
    return take_bytes(fd);
}

static struct dfp_buffer wrapped(const uint8_t *data, size_t size)
{
    struct dfp_container_writer file = {.fd = memfd_create("profile", 0), .name = "memory"};

    for (const uint8_t *end = data + size, *next; data < end;
         data = next ? next + strlen(CHUNK_BREAK) : end) {
        next = memmem(data, (size_t)(end - data), CHUNK_BREAK, strlen(CHUNK_BREAK));
        struct dfp_buffer sections = {.data = (uint8_t *)data, .len = (size_t)((next ? next : end) - data)};
        require(dfp_container_write_chunk(&file, &sections, &err) == 0);
    }
    dfp_container_writer_deinit(&file);
    return take_bytes(file.fd);
}

/* As a command would read these files; *profile is initialised whatever the result. */
static int load_as(const struct dfp_buffer *files, size_t count, bool sums, struct dfp_profile *profile)
{
    struct dfp_merge *merge = dfp_merge_open();
    struct dfp_buffer warnings = {0};
    int rc = 0;

    dfp_profile_init(profile);
    for (size_t i = 0; i < count && rc == 0; i++) {
        struct dfp_part part;
        dfp_part_init(&part);
        part.sums = sums;
        rc = dfp_artifact_read(files[i].data, files[i].len, "memory", &part, NULL, &err);
        rc = rc < 0 ? rc : dfp_merge_add(merge, &part, "memory", &err);
        dfp_part_deinit(&part);
    }
    rc = rc < 0 ? rc : dfp_merge_finish(merge, profile, &warnings, &err);
    require(rc == 0 || *err.cause);
    dfp_buffer_free(&warnings);
    dfp_merge_close(merge);
    return rc;
}

static int load(const struct dfp_buffer *files, size_t count, struct dfp_profile *profile)
{
    return load_as(files, count, false, profile);
}

static void require_same(const struct dfp_profile *a, const struct dfp_profile *b)
{
    char *x = describe_profile(a), *y = describe_profile(b);

    require(!strcmp(x, y));
    free(x);
    free(y);
}

/* The first copy leaves out what no row uses. The second may change nothing. */
static void check_round_trip(const struct dfp_profile *profile)
{
    struct dfp_buffer files[2] = {written(profile)};
    struct dfp_profile copy, second_copy, both;

    require(load(&files[0], 1, &copy) == 0);
    struct dfp_totals before = dfp_profile_totals(profile), after = dfp_profile_totals(&copy);
    require(!memcmp(&before.samples, &after.samples, sizeof after.samples));
    require(!memcmp(&before.scopes, &after.scopes, sizeof after.scopes));
    files[1] = written(&copy);
    require(load(&files[1], 1, &second_copy) == 0);
    require_same(&copy, &second_copy);
    if (load_as(files, 2, true, &both) == 0)
        require(dfp_profile_totals(&both).scopes.total == 2 * before.scopes.total);

    dfp_profile_deinit(&both);
    dfp_profile_deinit(&second_copy);
    dfp_profile_deinit(&copy);
    dfp_buffer_free(&files[0]);
    dfp_buffer_free(&files[1]);
}

static void run_exports(const struct dfp_profile *profile)
{
    dfp_export_fn *const exports[] = {dfp_folded_write,    dfp_semantic_write,   dfp_pprof_write,
                                      dfp_firefox_write,   dfp_speedscope_write, dfp_chrome_write,
                                      dfp_callgrind_write, dfp_pstats_write,     dfp_dot_write,
                                      dfp_svg_write,       dfp_pftrace_write};
    const struct dfp_export_options options = {.scopes = profile->scopes.len % 2, .node_limit = 5};
    /* The last one repeats a sample as often as it weighs. */
    bool heavy =
        profile->series.len &&
        dfp_series_totals(&profile->series.items[profile->default_series]).total > MOST_ROWS_TO_WRITE;
    FILE *out = fopen("/dev/null", "we");

    for (size_t i = 0; i < DFP_COUNT(exports) - heavy; i++)
        exports[i](out, profile, &options, &err);
    fclose(out);
}

static bool is_small(const struct dfp_profile *profile)
{
    size_t rows = 0;

    for (enum dfp_table table = DFP_TABLE_TEXT; table < DFP_TABLE_END; table++)
        rows += dfp_schemas[table].place ? dfp_schema_array(table, profile)->len : 0;
    dfp_each (series, &profile->series)
        rows += series->samples.len;
    return rows <= MOST_ROWS_TO_WRITE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfp_buffer file = {0};
    struct dfp_profile profile;

    if (dfp_artifact_detect(data, size))
        dfp_buffer_append(&file, data, size);
    else
        file = wrapped(data, size);
    if (load(&file, 1, &profile) == 0 && is_small(&profile)) {
        check_round_trip(&profile);
        run_exports(&profile);
    }
    dfp_profile_deinit(&profile);
    dfp_buffer_free(&file);
    return 0;
}
