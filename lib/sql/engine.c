/* What is the same for both engines: adding a profile, and putting an engine's files in place. */
#include "sql/engine.h"

#include "base/file.h"
#include "base/text.h"
#include "sql/scratch.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

/* A profile shares its stacks' common parts, while stack_frames spells each stack out. */
#define STACK_FRAMES_LIMIT_ROWS INT64_C(200000000)

int dfp_sql_add(struct dfp_sql_engine *engine, struct dfp_sql_source *source, dfp_sql_table_set tables,
                struct dfp_error *err)
{
    uint64_t frames = dfp_sql_source_number_stacks(source);
    int rc = 0;

    if (tables >> DFP_SQL_TABLE_stack_frames & 1 && frames > STACK_FRAMES_LIMIT_ROWS)
        return dfp_fail(err, -E2BIG, "narrow it with a filter such as --scope or --from",
                        "the stacks of %s would take %s rows of stack_frames, and the limit is %s",
                        source->path, dfp_count_text((int64_t)frames).text,
                        dfp_count_text(STACK_FRAMES_LIMIT_ROWS).text);
    if (tables >> DFP_SQL_TABLE_profiles & 1 && !source->redacted)
        rc = dfp_sql_source_read_json(source, err);
    for (unsigned i = 0; i < DFP_SQL_TABLE_COUNT && rc >= 0; i++)
        if (tables >> i & 1)
            rc = engine->add_table(engine, source, i, err);
    return rc;
}

static int copy_file(const char *from, FILE *out, struct dfp_error *err)
{
    FILE *in = fopen(from, "re");
    char block[1 << 16];

    for (size_t got; in && (got = fread(block, 1, sizeof block, in)) > 0;)
        fwrite(block, 1, got, out);
    int rc = !in || ferror(in) ? dfp_fail(err, -errno, NULL, "cannot read %s: %s", from, strerror(errno)) : 0;
    if (in)
        fclose(in);
    return rc;
}

static int write_parquet(struct dfp_sql_engine *engine, const char *table, const char *path,
                         struct dfp_error *err)
{
    char *statement = sqlite3_mprintf("COPY %s TO %Q (FORMAT parquet, COMPRESSION zstd);", table, path);
    int rc = engine->execute(engine, statement, NULL, err);

    sqlite3_free(statement);
    return rc;
}

/* An engine writes only to a path, and reads meanings into some. So it writes to one of ours, which is
 * copied. With no table, it writes the whole database. */
static int write_through_scratch(struct dfp_sql_engine *engine, const char *table, FILE *out,
                                 struct dfp_error *err)
{
    char *folder;
    int rc = dfp_scratch_folder(&folder, err);

    if (rc >= 0) {
        char *path = dfp_format("%s/out", folder);
        rc = table ? write_parquet(engine, table, path, err) : engine->save(engine, path, err);
        if (rc >= 0)
            rc = copy_file(path, out, err);
        unlink(path);
        rmdir(folder);
        free(path);
    }
    free(folder);
    return rc;
}

int dfp_sql_save(struct dfp_sql_engine *engine, const char *path, struct dfp_error *err)
{
    struct dfp_output out;
    int rc = dfp_output_open(&out, path, false, err);

    return rc < 0 ? rc : dfp_output_close(&out, write_through_scratch(engine, NULL, out.stream, err), err);
}

/* No file is put in place until all are written, so that a failure leaves no mix of two exports. */
int dfp_sql_save_parquet(struct dfp_sql_engine *engine, const char *folder, bool no_clobber,
                         struct dfp_error *err)
{
    struct dfp_output outputs[DFP_SQL_TABLE_COUNT] = {0};
    int rc = 0;

    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT && rc >= 0; i++) {
        char *path = dfp_format("%s/%s.parquet", folder, dfp_sql_tables[i]->name);
        dfp_make_parents(path);
        rc = dfp_output_open(&outputs[i], path, no_clobber, err);
        if (rc >= 0)
            rc = write_through_scratch(engine, dfp_sql_tables[i]->name, outputs[i].stream, err);
        free(path);
    }
    for (size_t i = 0; i < DFP_SQL_TABLE_COUNT; i++)
        rc = dfp_output_close(&outputs[i], rc, err);
    return rc;
}
