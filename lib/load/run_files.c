#include "load/run_files.h"

#include "artifact/reader.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "load/files.h"
#include "profile/wall_clock.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_RANKS = 1 << 24, MAX_NAMED_RANGES = 12 };

struct member {
    char *path;
    struct dfp_file_head head;
    uint64_t job_size; /* 0 when it does not say */
    uint32_t job;      /* an id in the roster's names; 0 when it does not say */
};

struct rank_range {
    uint64_t first, last;
};

typedef DFP_ARRAY(struct rank_range) range_array;

struct roster {
    DFP_ARRAY(struct member) members;
    struct dfp_interner names;
    range_array wanted; /* sorted; empty for every rank */
    bool joins_restarts;
};

static void roster_deinit(struct roster *roster)
{
    dfp_each (member, &roster->members) {
        free(member->path);
        free(member->head.clock_steps);
    }
    dfp_array_free(&roster->members);
    dfp_array_free(&roster->wanted);
    dfp_interner_free(&roster->names);
}

/* ---- --ranks ---- */

static int by_first_rank(const void *a, const void *b)
{
    return DFP_ORDER(((const struct rank_range *)a)->first, ((const struct rank_range *)b)->first);
}

static int parse_ranks(const char *list, range_array *wanted, struct dfp_error *err)
{
    char *copy = list ? dfp_format("%s", list) : NULL, *rest = copy;
    bool sound = true;

    for (char *last; sound && (last = strsep(&rest, ","));) {
        struct rank_range range = {0};
        const char *first = strsep(&last, "-");
        sound = dfp_parse_count(first + strspn(first, " "), &range.first) &&
                dfp_parse_count(last ? last : first + strspn(first, " "), &range.last) &&
                range.first <= range.last && range.last < MAX_RANKS;
        dfp_push(wanted, range);
    }
    free(copy);
    dfp_sort(wanted, by_first_rank);
    return sound ? 0 : dfp_fail(err, -EINVAL, NULL, "--ranks takes a list such as 0,2-5, not '%s'", list);
}

static bool is_wanted(const struct roster *roster, const struct member *member)
{
    dfp_each (range, &roster->wanted)
        if (member->head.rank >= (int64_t)range->first && member->head.rank <= (int64_t)range->last)
            return true;
    return !roster->wanted.len || member->head.rank < 0;
}

/* ---- Reading what files say ---- */

static bool meta_count(const struct dfp_profile *profile, const char *key, uint64_t *count)
{
    const char *text = dfp_profile_meta(profile, key, false);
    bool given = text && dfp_parse_count(text, count) && *count <= MAX_RANKS;

    *count = given ? *count : 0;
    return given;
}

static char *copy_of(const char *text)
{
    return text ? dfp_format("%s", text) : NULL;
}

static uint32_t meta_id(struct roster *roster, const struct dfp_profile *profile, const char *key)
{
    const char *text = dfp_profile_meta(profile, key, false);
    return text ? dfp_intern(&roster->names, text, strlen(text)) : 0;
}

/* Takes `path`. A file that cannot be read stays on the list, so that loading it says what is wrong. A pipe
 * is not looked at, as it can be read only once. */
static void add_file(struct roster *roster, char *path)
{
    struct member member = {.path = path, .head.rank = -1};
    struct dfp_profile head;
    struct dfp_error ignored;
    struct stat status;
    uint64_t rank;

    dfp_protect_input(path); /* even if a filter leaves it unread */
    dfp_profile_init(&head);
    member.head.readable =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && dfp_artifact_peek(path, &head, &ignored) >= 0;
    if (member.head.readable) {
        member.head.rank = meta_count(&head, "rank", &rank) ? (int64_t)rank : -1;
        meta_count(&head, "ranks", &member.job_size);
        meta_count(&head, "piece", &member.head.piece);
        member.job = meta_id(roster, &head, "job");
        member.head.capture = meta_id(roster, &head, "capture_id");
        member.head.origin_ns = dfp_steady_ns(&head, 0);
        member.head.from_ns = dfp_steady_ns(&head, head.capture.from_ns);
        member.head.to_ns = dfp_steady_ns(&head, head.capture.to_ns);
        member.head.clock_steps = copy_of(dfp_profile_meta(&head, DFP_META_CLOCK_STEPS, false));
    }
    dfp_profile_deinit(&head);
    dfp_push(&roster->members, member);
}

static int add_folder(struct roster *roster, const char *folder, struct dfp_error *err)
{
    dfp_text_array paths = {0};
    int rc = dfp_list_profiles(folder, &paths, err);

    dfp_each (path, &paths)
        add_file(roster, (char *)*path);
    dfp_array_free(&paths);
    return rc;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* ---- Telling runs apart ---- */

static bool same_capture(const struct member *a, const struct member *b)
{
    return a->head.capture && a->head.capture == b->head.capture && a->head.piece != b->head.piece;
}

/* For files of one folder that are no ranks. One that cannot be read goes with the pieces, which say so. */
static bool same_service(const struct roster *roster, const struct member *a, const struct member *b)
{
    return roster->joins_restarts && (a->head.capture || !a->head.readable) &&
           (b->head.capture || !b->head.readable);
}

static bool same_job(const struct member *a, const struct member *b)
{
    return a->head.rank >= 0 && b->head.rank >= 0 && a->job == b->job && a->job_size == b->job_size;
}

static int by_rank_and_piece(const void *a, const void *b)
{
    const struct member *x = *(const struct member *const *)a, *y = *(const struct member *const *)b;
    return x->head.rank != y->head.rank         ? DFP_ORDER(x->head.rank, y->head.rank)
           : x->head.capture != y->head.capture ? DFP_ORDER(x->head.capture, y->head.capture)
           : x->head.piece != y->head.piece     ? DFP_ORDER(x->head.piece, y->head.piece)
                                                : DFP_ORDER(x, y);
}

typedef DFP_ARRAY(const struct member *) member_list;

/* `files` is sorted, so files of one rank are neighbours. */
static int check_one_job(const member_list *files, struct dfp_error *err)
{
    static const char *const remedy = "give each job a folder of its own, or remove the earlier job's files";
    const struct member *before = NULL;

    dfp_each (file, files) {
        const struct member *member = *file;
        if (!member->head.readable)
            continue;
        if (before && before->head.rank < 0 && member->head.rank >= 0)
            return dfp_fail(err, -EINVAL, remedy, "%s is a rank of a job, and %s is not", member->path,
                            before->path);
        if (before && member->head.rank >= 0 && !same_job(before, member))
            return dfp_fail(err, -EINVAL, remedy, "%s and %s come from different jobs", before->path,
                            member->path);
        if (before && member->head.rank >= 0 && member->head.rank == before->head.rank &&
            !same_capture(before, member))
            return dfp_fail(err, -EINVAL, remedy, "%s and %s are both rank %d, so they are not one job",
                            before->path, member->path, (int)member->head.rank);
        before = member;
    }
    return 0;
}

static void add_gap(range_array *gaps, uint64_t first, uint64_t last)
{
    if (gaps->len && dfp_last(gaps)->last + 1 == first)
        dfp_last(gaps)->last = last;
    else
        dfp_push(gaps, (struct rank_range){first, last});
}

static char *name_gaps(const range_array *gaps)
{
    struct dfp_buffer text = {0};
    bool several = gaps->len > 1 || gaps->items[0].first < gaps->items[0].last;
    uint64_t unnamed = 0;

    dfp_each (gap, gaps) {
        if (gap - gaps->items >= MAX_NAMED_RANGES) {
            unnamed += gap->last - gap->first + 1;
            continue;
        }
        dfp_buffer_printf(&text, "%s%u",
                          text.len  ? ", "
                          : several ? "ranks "
                                    : "rank ",
                          (unsigned)gap->first);
        if (gap->last > gap->first)
            dfp_buffer_printf(&text, "-%u", (unsigned)gap->last);
    }
    if (unnamed)
        dfp_buffer_printf(&text, " and %u more", (unsigned)unnamed);
    return (char *)dfp_buffer_text(&text);
}

/* `present` is sorted. NULL when no expected rank is absent. */
static char *find_missing(const range_array *expected, const dfp_u32_array *present)
{
    range_array gaps = {0};
    uint64_t next = 0;
    uint32_t at = 0;

    dfp_each (range, expected) {
        next = DFP_MAX(next, range->first);
        for (; at < present->len && present->items[at] <= range->last; at++) {
            if (present->items[at] > next)
                add_gap(&gaps, next, present->items[at] - 1);
            next = DFP_MAX(next, (uint64_t)present->items[at] + 1);
        }
        if (next <= range->last)
            add_gap(&gaps, next, range->last);
        next = DFP_MAX(next, range->last + 1);
    }
    char *missing = gaps.len ? name_gaps(&gaps) : NULL;
    dfp_array_free(&gaps);
    return missing;
}

/* Where the launcher did not tell the job's size, only gaps below the highest rank can be seen. */
static void note_ranks(const struct roster *roster, const member_list *files, struct dfp_run_files *run)
{
    const struct member *highest = *dfp_last(files);
    struct rank_range all = {0, DFP_MAX(highest->job_size, (uint64_t)highest->head.rank + 1) - 1};

    dfp_each (file, files)
        if ((*file)->head.rank >= 0)
            dfp_push(&run->ranks, (uint32_t)(*file)->head.rank);
    run->missing =
        find_missing(roster->wanted.len ? &roster->wanted : &(range_array){&all, 1, 1}, &run->ranks);
}

/* Sorts and filters `files`. */
static int make_run(const struct roster *roster, member_list *files, const char *name,
                    struct dfp_run_files *run, struct dfp_error *err)
{
    uint32_t kept = 0;

    *run = (struct dfp_run_files){.name = dfp_format("%s", name)};
    dfp_each (file, files)
        if (is_wanted(roster, *file))
            files->items[kept++] = *file;
    files->len = kept;
    if (!kept)
        return dfp_fail(err, -ENOENT, NULL, "%s holds none of the ranks that --ranks asks for", name);
    dfp_sort(files, by_rank_and_piece);
    dfp_each (file, files) {
        dfp_push(&run->paths, copy_of((*file)->path));
        dfp_push(&run->heads, (*file)->head);
        dfp_last(&run->heads)->clock_steps = copy_of((*file)->head.clock_steps);
    }
    if ((*dfp_last(files))->head.rank >= 0)
        note_ranks(roster, files, run);
    else if (roster->wanted.len && files->items[0]->head.readable)
        return dfp_fail(err, -EINVAL, "leave out --ranks", "%s was not recorded as a rank of a job", name);
    return check_one_job(files, err);
}

static int check_one_capture(const struct roster *roster, uint32_t from, const char *folder,
                             struct dfp_error *err)
{
    const struct member *first = NULL;

    for (uint32_t i = from; i < roster->members.len; i++) {
        const struct member *member = &roster->members.items[i];
        if (!member->head.readable || member->head.rank >= 0)
            continue;
        if (first && !same_capture(first, member) && !same_service(roster, first, member))
            return dfp_fail(err, -EINVAL,
                            first->head.capture && member->head.capture
                                ? "choose a time with --last, or with times of day in --from and --to"
                                : "name the files to add them up, or compare them with 'dfprof diff'",
                            "%s is not one run: %s and %s are separate captures", folder,
                            dfp_basename(first->path), dfp_basename(member->path));
        first = first ? first : member;
    }
    return 0;
}

int dfp_run_files_find(const char *const *operands, size_t count, struct dfp_run_choice choice,
                       struct dfp_run_files *run, struct dfp_error *err)
{
    struct roster roster = {.joins_restarts = choice.joins_restarts};
    member_list files = {0};
    int rc = count ? parse_ranks(choice.ranks, &roster.wanted, err)
                   : dfp_fail(err, -EINVAL, NULL, "name a profile");

    *run = (struct dfp_run_files){0};
    for (size_t i = 0; i < count && rc >= 0; i++) {
        uint32_t from = roster.members.len;
        if (!is_folder(operands[i]))
            add_file(&roster, dfp_format("%s", operands[i]));
        else if ((rc = add_folder(&roster, operands[i], err)) >= 0)
            rc = check_one_capture(&roster, from, operands[i], err);
    }
    dfp_each (member, &roster.members)
        dfp_push(&files, member);
    if (rc >= 0)
        rc = make_run(&roster, &files, operands[0], run, err);
    /* Someone who names one rank's file does not miss the others. */
    if (rc >= 0 && count == 1 && !choice.ranks && !is_folder(operands[0])) {
        free(run->missing);
        run->missing = NULL;
    }
    dfp_array_free(&files);
    roster_deinit(&roster);
    return rc;
}

/* ---- Several runs ---- */

/* The files of a run in the making. */
struct group {
    member_list files;
    const char *folder; /* the operand that they came from, or NULL */
};

static size_t folder_length(const char *path)
{
    return (size_t)(dfp_basename(path) - path);
}

static bool same_folder(const char *a, const char *b)
{
    return folder_length(a) == folder_length(b) && !strncmp(a, b, folder_length(a));
}

/* Ranks in one folder are always put together, so that a stale one is refused instead of counting as a run of
 * its own. Named files may hold several jobs side by side. */
static bool belongs(const struct roster *roster, const struct group *group, const struct member *member,
                    const char *folder)
{
    const struct member *last = *dfp_last(&group->files);

    if (group->folder != folder)
        return false;
    if (member->head.rank < 0 || last->head.rank < 0)
        return same_capture(last, member) || (folder && same_service(roster, last, member));
    if (folder)
        return true;
    dfp_each (file, &group->files)
        if ((*file)->head.rank == member->head.rank && !same_capture(*file, member))
            return false;
    return same_job(last, member) && (member->job || same_folder(last->path, member->path));
}

static char *group_name(const struct group *group, bool alone_in_folder)
{
    const char *path = group->files.items[0]->path;

    if (alone_in_folder)
        return dfp_format("%s", group->folder);
    if (group->files.len == 1)
        return dfp_format("%s", path);
    return dfp_format("%s and %u more", path, group->files.len - 1);
}

static int split_runs(const struct roster *roster, const dfp_text_array *folders, dfp_run_files_array *runs,
                      struct dfp_error *err)
{
    DFP_ARRAY(struct group) groups = {0};
    int rc = 0;

    for (uint32_t i = 0; i < roster->members.len; i++) {
        uint32_t at = groups.len;
        while (at && !belongs(roster, &groups.items[at - 1], &roster->members.items[i], folders->items[i]))
            at--;
        at = at ? at - 1 : dfp_push(&groups, (struct group){.folder = folders->items[i]});
        dfp_push(&groups.items[at].files, &roster->members.items[i]);
    }
    dfp_each (group, &groups) {
        bool alone = group->folder && (group == groups.items || group[-1].folder != group->folder) &&
                     (group == dfp_last(&groups) || group[1].folder != group->folder);
        char *name = group_name(group, alone);
        if (rc >= 0) {
            dfp_resize(runs, runs->len + 1);
            rc = make_run(roster, &group->files, name, dfp_last(runs), err);
        }
        free(name);
        dfp_array_free(&group->files);
    }
    dfp_array_free(&groups);
    return rc;
}

int dfp_run_files_split(const char *const *operands, size_t count, struct dfp_run_choice choice,
                        dfp_run_files_array *runs, struct dfp_error *err)
{
    struct roster roster = {.joins_restarts = choice.joins_restarts};
    dfp_text_array folders = {0}; /* of each member */
    int rc = parse_ranks(choice.ranks, &roster.wanted, err);

    for (size_t i = 0; i < count && rc >= 0; i++) {
        const char *folder = is_folder(operands[i]) ? operands[i] : NULL;
        if (folder)
            rc = add_folder(&roster, folder, err);
        else
            add_file(&roster, dfp_format("%s", operands[i]));
        while (folders.len < roster.members.len)
            dfp_push(&folders, folder);
    }
    if (rc >= 0)
        rc = split_runs(&roster, &folders, runs, err);
    dfp_array_free(&folders);
    roster_deinit(&roster);
    return rc;
}

void dfp_run_files_deinit(struct dfp_run_files *run)
{
    dfp_each (path, &run->paths)
        free((char *)*path);
    dfp_each (head, &run->heads)
        free(head->clock_steps);
    dfp_array_free(&run->heads);
    dfp_array_free(&run->paths);
    dfp_array_free(&run->ranks);
    free(run->name);
    free(run->missing);
}

void dfp_run_files_free_all(dfp_run_files_array *runs)
{
    dfp_each (run, runs)
        dfp_run_files_deinit(run);
    dfp_array_free(runs);
}
