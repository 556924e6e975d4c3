#include "load/latest.h"

#include "artifact/reader.h"
#include "base/clock.h"
#include "base/memory.h"
#include "load/files.h"
#include "profile/code.h"
#include "profile/series.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Pieces are cut a little late, so five of one second each may cover a little under five seconds. */
#define SLACK_NS (200 * DFP_MS)

/* A folder's profiles by name. Those from `first` up to `end` are the latest capture's. */
struct listing {
    dfp_text_array paths;
    uint32_t first, end;
};

typedef DFP_ARRAY(struct dfp_part) parts;

/* The length of "x." in "x.000012.dfprofile". */
static size_t stem_length(const char *path)
{
    size_t len = strlen(path) - DFP_MIN(strlen(path), strlen(".dfprofile"));

    while (len && path[len - 1] >= '0' && path[len - 1] <= '9')
        len--;
    return len;
}

static bool have_one_stem(const char *a, const char *b)
{
    return stem_length(a) == stem_length(b) && !strncmp(a, b, stem_length(a));
}

static uint64_t changed_ns(const char *path)
{
    struct stat info;
    return stat(path, &info) < 0
               ? 0
               : (uint64_t)info.st_mtim.tv_sec * DFP_SECOND + (uint64_t)info.st_mtim.tv_nsec;
}

/* A piece may be finished a moment after the next one was begun. Files further on that are older than that
 * were left by an earlier capture of the same name. */
static struct listing list_latest(const char *folder)
{
    struct listing listing = {0};
    struct dfp_error ignored;
    uint64_t latest_ns = 0;

    dfp_list_profiles(folder, &listing.paths, &ignored);
    const char **paths = listing.paths.items;
    for (uint32_t i = 0; i < listing.paths.len; i++) {
        uint64_t time_ns = changed_ns(paths[i]);
        bool follows = i && listing.end == i && have_one_stem(paths[i - 1], paths[i]) &&
                       time_ns + DFP_SECOND >= latest_ns;
        listing.end = time_ns && (time_ns >= latest_ns || follows) ? i + 1 : listing.end;
        latest_ns = DFP_MAX(latest_ns, time_ns);
    }
    for (listing.first = listing.end;
         listing.first && have_one_stem(paths[listing.first - 1], paths[listing.end - 1]);)
        listing.first--;
    return listing;
}

static void listing_free(struct listing *listing)
{
    dfp_each (path, &listing->paths)
        free((char *)*path);
    dfp_array_free(&listing->paths);
}

struct dfp_latest_file dfp_latest_file(const char *folder)
{
    struct listing listing = list_latest(folder);
    struct dfp_latest_file file = {0};

    for (uint32_t i = listing.end; i > listing.first && i + 2 > listing.end; i--) {
        const char *path = listing.paths.items[i - 1];
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat info;
        if (fd >= 0 && fstat(fd, &info) == 0) {
            file.version =
                dfp_hash_pair(file.version ^ dfp_hash_bytes(path, strlen(path)), (uint64_t)info.st_size);
            file.being_written |= dfp_artifact_await_writer(fd, 0);
        }
        if (fd >= 0)
            close(fd);
    }
    listing_free(&listing);
    return file;
}

/* A piece that --keep has just removed, or that has no chunk yet, is -EAGAIN. It is not read with
 * dfp_read_file, which would remember every piece as an input for as long as the view runs. */
static int read_piece(const char *path, struct dfp_part *part, struct dfp_error *err)
{
    struct dfp_artifact_extent extent = {0};
    struct dfp_buffer bytes = {0};
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), rc = -EAGAIN;

    if (fd < 0)
        return errno == ENOENT ? rc
                               : dfp_fail(err, -errno, NULL, "cannot open %s: %s", path, strerror(errno));
    ssize_t len = fstat(fd, &info) == 0 && S_ISREG(info.st_mode)
                      ? read(fd, dfp_buffer_room(&bytes, (size_t)info.st_size), (size_t)info.st_size)
                      : 0;
    close(fd);
    if (len > 0)
        rc = dfp_artifact_read(bytes.data, (size_t)len, path, part, &extent, err);
    dfp_buffer_free(&bytes);
    return rc == 0 && (!extent.chunks || part->profile.capture.to_ns <= part->profile.capture.from_ns)
               ? -EAGAIN
               : rc;
}

static bool precedes(const struct dfp_profile *earlier, const struct dfp_profile *later)
{
    const char *a = dfp_profile_meta(earlier, "capture_id", false),
               *b = dfp_profile_meta(later, "capture_id", false);
    return a && b && !strcmp(a, b) && earlier->capture.to_ns == later->capture.from_ns;
}

/* The latest first. */
static int read_pieces(const struct dfp_latest_request *request, parts *pieces, struct dfp_error *err)
{
    struct listing listing = list_latest(request->folder);
    uint64_t scopes = 0;
    int rc = 0;

    for (uint32_t i = listing.end; i > listing.first && rc == 0; i--) {
        struct dfp_part part;
        dfp_part_init(&part);
        rc = read_piece(listing.paths.items[i - 1], &part, err);
        if (rc < 0 || (pieces->len && !precedes(&part.profile, &dfp_last(pieces)->profile))) {
            dfp_part_deinit(&part);
            if (pieces->len)
                break;
            rc = rc == -EAGAIN ? 0 : rc;
            continue;
        }
        dfp_push(pieces, part);
        scopes += part.profile.scopes.len;
        uint64_t wanted_ns =
            request->enough_scopes && scopes >= request->enough_scopes ? DFP_SECOND : request->span_ns;
        if (pieces->items[0].profile.capture.to_ns - part.profile.capture.from_ns + SLACK_NS >= wanted_ns)
            break;
    }
    listing_free(&listing);
    return rc == -EAGAIN ? 0 : rc;
}

int dfp_load_latest(const struct dfp_latest_request *request, struct dfp_profile *profile,
                    struct dfp_error *err)
{
    struct dfp_merge *merge = dfp_merge_open();
    struct dfp_buffer warnings = {0};
    parts pieces = {0};
    int rc = read_pieces(request, &pieces, err);

    dfp_profile_init(profile);
    if (rc == 0 && !pieces.len)
        rc = dfp_fail(err, -EAGAIN, NULL, "nothing has been recorded yet");
    for (uint32_t i = pieces.len; i > 0; i--) {
        struct dfp_part *part = &pieces.items[i - 1];
        /* A piece that is still growing is whole as far as it goes. */
        part->profile.capture.complete = true;
        /* What a filter has narrowed gets no implicit operations. */
        part->profile.narrowed |= request->marked ? DFP_NARROWED_SCOPES : 0;
        rc = rc < 0 ? rc : dfp_merge_add(merge, part, request->folder, err);
        dfp_part_deinit(part);
    }
    rc = rc < 0 ? rc : dfp_merge_finish(merge, profile, &warnings, err);
    profile->narrowed &= ~(uint32_t)DFP_NARROWED_SCOPES;
    dfp_buffer_free(&warnings);
    dfp_array_free(&pieces);
    dfp_merge_close(merge);
    return rc;
}

/* A summary stands for the calls of its whole piece, so a capture that has them cannot be cut inside one. */
uint64_t dfp_latest_from_ns(const struct dfp_profile *profile, uint64_t span_ns)
{
    const struct dfp_capture *capture = &profile->capture;
    bool far_longer = capture->to_ns - capture->from_ns > span_ns + DFP_SECOND + SLACK_NS;

    return far_longer && !dfp_profile_meta(profile, "keep_slower_than_ns", false) ? capture->to_ns - span_ns
                                                                                  : 0;
}

int dfp_narrow_latest(struct dfp_profile *profile, const struct dfp_load_options *options,
                      struct dfp_error *why_empty, struct dfp_error *err)
{
    why_empty->code = 0;
    if (dfp_profile_select(profile, &options->filter, why_empty) < 0 && why_empty->code != -ENOENT)
        return (*err = *why_empty).code;
    dfp_each (pattern, &options->own)
        dfp_profile_mark_code(profile, *pattern, true);
    dfp_each (pattern, &options->not_own)
        dfp_profile_mark_code(profile, *pattern, false);
    dfp_profile_fold(profile, options->folding);
    return dfp_profile_select_weight(profile, options->weight, err);
}
