#include "artifact/reader.h"
#include "base/memory.h"
#include "base/text.h"
#include "input.h"
#include "load/files.h"
#include "render/text/info.h"

#include <errno.h>
#include <inttypes.h>

static int check_bytes(const char *path, const struct dfp_file *file)
{
    struct dfp_artifact_extent extent;
    struct dfp_error err;
    struct dfp_part part;
    int status = CLI_CHECK_FAILED;

    if (!dfp_artifact_detect(file->bytes.data, file->bytes.len)) {
        cli_warn(file->bytes.len ? "%s is damaged at offset 0, or is not one of dfprof's own files: it lacks "
                                   "their magic; 'dfprof info' reads other formats"
                                 : "%s is empty: no capture was written to it",
                 path);
        return status;
    }
    dfp_part_init(&part);
    int rc = dfp_artifact_read(file->bytes.data, file->bytes.len, path, &part, &extent, &err);
    if (rc < 0) {
        cli_fail(&err);
        status = rc == -EBADMSG ? CLI_CHECK_FAILED : CLI_FAILED;
    } else if (!part.profile.capture.complete) {
        cli_warn(
            "%s is incomplete: %s; it is sound up to offset %" PRIu64 " (%s into the capture), and other "
            "commands read that much",
            path,
            file->being_written ? "it is still being recorded" : "it was cut, or its capture never ended",
            extent.whole_bytes, dfp_duration_text((double)part.profile.capture.to_ns).text);
    } else {
        dfp_print_valid(stdout, path, &part.profile, extent.chunks);
        status = CLI_DONE;
    }
    dfp_part_deinit(&part);
    return status;
}

static int check_file(const char *path)
{
    struct dfp_error err;
    struct dfp_file file;
    int rc = dfp_file_read(&file, path, &err);
    int status = rc < 0 ? cli_fail(&err) : check_bytes(path, &file);

    dfp_buffer_free(&file.bytes);
    return rc == -EBADMSG ? CLI_CHECK_FAILED : status;
}

/* A folder's files are checked even when they are not one run. */
static int check_operand(const char *operand)
{
    struct dfp_error err;
    dfp_text_array paths = {0};
    int status = dfp_list_profiles(operand, &paths, &err) < 0 ? cli_fail(&err) : CLI_DONE;

    dfp_each (path, &paths) {
        int checked = check_file(*path);
        status = DFP_MAX(status, checked);
        free((char *)*path);
    }
    dfp_array_free(&paths);
    return status;
}

int cli_validate(int argc, char **argv)
{
    const struct cli_syntax syntax = {
        .usage = "validate FILE...",
        .about =
            "Checks the checksums, references and totals of each .dfprofile, or of those in a folder. Exits\n"
            "with 0 when all are whole and sound, 1 when one is cut or damaged, 2 when one cannot be "
            "read.\n"};
    dfp_text_array operands = {0};
    int status = CLI_DONE;

    cli_parse(&syntax, argc, argv, &operands);
    if (!operands.len) {
        cli_warn("name a profile; see 'dfprof validate --help'");
        status = CLI_FAILED;
    }
    dfp_each (operand, &operands) {
        int checked = check_operand(*operand);
        status = DFP_MAX(status, checked);
    }
    dfp_array_free(&operands);
    return status;
}
