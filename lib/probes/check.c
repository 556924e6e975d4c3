#include "probes/check.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "probes/arguments.h"
#include "probes/debug_data.h"
#include "probes/functions.h"
#include "probes/text_trap.h"
#include "probes/triggers.h"
#include "symbols/demangle.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum { NAMES_SHOWN = 5, CANDIDATES_SHOWN = 8, COMPARED_BYTES = 96, TYPO_DISTANCE = 2 };

/* ---- The nearest names ---- */

struct nearest {
    const char *sought;
    const char *names[NAMES_SHOWN];
    size_t distances[NAMES_SHOWN], count;
};

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t row[COMPARED_BYTES + 1];

    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (size_t i = 0; i < a_len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_len; j++) {
            size_t changed = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = DFP_MIN(changed, DFP_MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_len];
}

/* A name that holds what was sought comes just after the typing mistakes. */
static size_t distance_from(const char *sought, const char *name)
{
    const char *last_part = strchr(sought, ':') || !strrchr(name, ':') ? name : strrchr(name, ':') + 1;
    size_t len = strlen(sought), name_len = strlen(last_part);
    size_t distance =
        len > COMPARED_BYTES || name_len > DFP_MIN(COMPARED_BYTES, 2 * len) || 2 * name_len < len
            ? SIZE_MAX
            : edit_distance(sought, len, last_part, name_len);

    distance = distance > DFP_MAX(len / 3, 1) ? SIZE_MAX : distance;
    return strcasestr(name, sought) ? DFP_MIN(distance, TYPO_DISTANCE + 1) : distance;
}

static void offer_name(struct dfp_arena *arena, struct nearest *nearest, const char *name)
{
    size_t distance = distance_from(nearest->sought, name), at = nearest->count;

    for (size_t i = 0; i < nearest->count; i++)
        if (!strcmp(nearest->names[i], name))
            return;
    if (distance == SIZE_MAX || (at == NAMES_SHOWN && distance >= nearest->distances[at - 1]))
        return;
    nearest->count += at < NAMES_SHOWN;
    for (at = nearest->count - 1; at && nearest->distances[at - 1] > distance; at--) {
        nearest->names[at] = nearest->names[at - 1];
        nearest->distances[at] = nearest->distances[at - 1];
    }
    nearest->names[at] = dfp_arena_format(arena, "%s", name);
    nearest->distances[at] = distance;
}

static struct nearest find_nearest(struct dfp_probe_check *check, const struct dfp_point *point)
{
    struct nearest nearest = {.sought = point->function ? point->function
                                                        : dfp_arena_format(check->arena, "usdt:%s:%s",
                                                                           point->provider, point->probe)};
    struct dfp_buffer name = {0}, short_name = {0};

    dfp_each (each, &check->program->files) {
        const struct dfp_code_file *file = &(*each)->code;
        for (uint32_t i = 0; point->function && i < file->functions.len; i++) {
            dfp_demangle(file->functions.items[i].symbol, &name);
            dfp_function_short_name(dfp_buffer_text(&name), &short_name);
            offer_name(check->arena, &nearest, dfp_buffer_text(&short_name));
        }
        for (uint32_t i = 0; !point->function && i < file->probes.len; i++) {
            name.len = 0;
            dfp_buffer_printf(&name, "usdt:%s:%s", file->probes.items[i].provider,
                              file->probes.items[i].name);
            offer_name(check->arena, &nearest, dfp_buffer_text(&name));
        }
    }
    dfp_buffer_free(&name);
    dfp_buffer_free(&short_name);
    return nearest;
}

static const char *nearest_text(struct dfp_arena *arena, const struct nearest *nearest)
{
    const char *text = "";

    for (size_t i = 0; i < nearest->count; i++)
        text = dfp_arena_format(arena, "%s%s%.100s", text, i ? ", " : "; the nearest names are ",
                                nearest->names[i]);
    return text;
}

/* ---- A point that is not there ---- */

#define WARN(check, ...)                                                                                     \
    dfp_add((check)->arena, &(check)->warnings, dfp_arena_format((check)->arena, __VA_ARGS__))

static int explain_absence(struct dfp_probe_check *check, const struct dfp_point *point,
                           struct dfp_error *err)
{
    bool has_its_file = false, is_stripped = false;

    dfp_each (file, &check->program->files) {
        if (!dfp_point_allows_file(point, (*file)->code.path))
            continue;
        has_its_file = true;
        if (!point->function || (!(*file)->is_main && !point->library))
            continue;
        is_stripped |= !(*file)->code.has_local_names;
        if (dfp_is_inlined_somewhere(&(*file)->code, point->function))
            return dfp_fail(err, -ENOENT, "probe its caller, or build it with __attribute__((noinline))",
                            "'%.200s' exists only inlined into its callers, so it has no entry to probe",
                            point->text);
    }
    if (point->library && !has_its_file)
        return 0;

    struct nearest nearest = find_nearest(check, point);
    const char *kind = point->function ? "function" : "static probe",
               *names = nearest_text(check->arena, &nearest);
    bool is_typo = nearest.count && nearest.distances[0] <= TYPO_DISTANCE;
    if (point->library || is_typo || !dfp_program_may_grow(check->program))
        return dfp_fail(
            err, -ENOENT,
            is_stripped
                ? "the program is stripped, so install its debug file or give --symbol-dir; 'dfprof "
                  "probes' lists the names that it has"
                : "'dfprof probes' lists them; for a library that is loaded later, write NAME@LIBRARY",
            "there is no %s '%.200s'%s", kind, point->text, names);
    if (!check->program->is_script)
        WARN(check, "there is no %s '%s' yet, so it is looked for in what the program loads or runs later%s",
             kind, point->text, names);
    return 0;
}

/* ---- A point that is ---- */

struct found {
    struct dfp_program_file *file;
    struct dfp_function_matches matches;
};

typedef DFP_ARRAY(struct found) found_array;

static int refuse_ambiguous(struct dfp_probe_check *check, const struct dfp_point *point,
                            const found_array *found, struct dfp_error *err)
{
    const char *list = "";
    uint32_t count = 0;

    dfp_each (in, found) {
        const char *file = dfp_basename(in->file->code.path);
        dfp_each (match, &in->matches.entries) {
            bool by_address = false;
            dfp_each (other, &in->matches.entries)
                by_address |= other != match && !strcmp(other->name, match->name);
            if (count++ >= CANDIDATES_SHOWN)
                continue;
            list = by_address ? dfp_arena_format(check->arena, "%s 0x%" PRIx64 "@%s,", list,
                                                 match->symbol.start, file)
                              : dfp_arena_format(check->arena, "%s '%.150s%s%s',", list, match->name,
                                                 found->len > 1 ? "@" : "", found->len > 1 ? file : "");
        }
    }
    return dfp_fail(err, -EINVAL, "write the one that you mean",
                    "'%.100s' is ambiguous, and fits %u functions:%.*s%s", point->text, count,
                    (int)strlen(list) - 1, list, count > CANDIDATES_SHOWN ? " and more" : "");
}

/* Programs never share a process, so each may have its own function of a name. */
static bool is_ambiguous(const found_array *found)
{
    dfp_each (in, found)
        if (in->matches.ambiguous ||
            (!in->file->is_main && found->len > 1 &&
             strcmp(dfp_basename(in->file->code.path),
                    dfp_basename(found->items[in == found->items].file->code.path)) != 0))
            return true;
    return false;
}

static int check_function(struct dfp_probe_check *check, const struct dfp_point *point,
                          struct dfp_map *places, struct dfp_error *err)
{
    found_array found = {0};

    dfp_each (file, &check->program->files) {
        struct found in = {.file = *file};
        bool is_here = dfp_point_allows_file(point, (*file)->code.path);
        if (is_here &&
            (in.matches = dfp_match_functions(check->arena, &(*file)->code, point->function)).entries.len)
            dfp_add(check->arena, &found, in);
    }
    if (!found.len)
        return explain_absence(check, point, err);
    if (is_ambiguous(&found))
        return refuse_ambiguous(check, point, &found, err);
    struct found *first = found.items;
    dfp_each (match, &first->matches.entries) {
        if (match->symbol.is_chooser)
            return dfp_fail(err, -EINVAL, "record without it, and probe the version that 'dfprof top' shows",
                            "'%.200s' has several versions, of which one is chosen when the program starts",
                            point->text);
        dfp_map_slot(places, (uintptr_t)first->file, match->symbol.start);
    }
    if (first->matches.has_inlined_head || dfp_is_inlined_somewhere(&first->file->code, point->function))
        WARN(check,
             "'%s' is partly inlined into its callers, and those calls are not seen; to see all, build it "
             "with "
             "__attribute__((noinline))",
             point->text);
    return 0;
}

static int check_probe_tags(const struct dfp_probe_check *check, const struct dfp_probe_spec *spec,
                            const struct dfp_static_probe *probe, struct dfp_error *err)
{
    for (const struct dfp_probe_tag *tag = spec->tags; tag < spec->tags + spec->tag_count; tag++) {
        enum dfp_argument_place place = dfp_probe_argument(probe->arguments, tag->argument).place;
        uint32_t count = dfp_probe_argument_count(probe->arguments);
        if (tag->argument >= count)
            return dfp_fail(err, -EINVAL, "'dfprof probes' lists them, from arg0",
                            "%s has no arg%u: it has %u argument%s", spec->begin.text, tag->argument, count,
                            count == 1 ? "" : "s");
        if (place == DFP_ARGUMENT_NOWHERE || (place == DFP_ARGUMENT_MEMORY && !check->by_uprobes))
            return dfp_fail(
                err, -ENOTSUP, place == DFP_ARGUMENT_MEMORY ? "run dfprof as root, for uprobes" : NULL,
                "arg%u of %s cannot be read when the probe is hit, since it is not an integer in a register "
                "or on the stack (%.100s)",
                tag->argument, spec->begin.text, probe->arguments);
    }
    return 0;
}

static int check_point(struct dfp_probe_check *check, const struct dfp_probe_spec *spec,
                       const struct dfp_point *point, struct dfp_map *places, struct dfp_error *err)
{
    const struct dfp_program_file *first = NULL;

    if (point->function)
        return check_function(check, point, places, err);
    dfp_each (file, &check->program->files) {
        dfp_each (probe, &(*file)->code.probes) {
            if (!dfp_point_names_probe(point, probe) || !dfp_point_allows_file(point, (*file)->code.path))
                continue;
            first = first ? first : *file;
            if (*file == first)
                dfp_map_slot(places, (uintptr_t)first, probe->address);
            if (point == &spec->begin && check_probe_tags(check, spec, probe, err) < 0)
                return err->code;
        }
    }
    return first ? 0 : explain_absence(check, point, err);
}

/* Why text cannot be read through SIGTRAP, or NULL. */
static const char *text_obstacle(const struct dfp_probe_check *check, const struct dfp_probe_spec *spec)
{
    uint32_t texts = 0;

    for (uint32_t i = 0; i < spec->tag_count; i++)
        texts += spec->tags[i].is_text;
    if (!check->launches)
        return "a process that is attached to";
    if (check->program->is_static)
        return "a static program";
    if (!dfp_kernel_traps_safely())
        return "a program on a kernel before Linux 5.18";
    dfp_each (file, &check->program->files) {
        struct dfp_code_file *code = &(*file)->code;
        if (dfp_image_section(code->image, ".note.go.buildid", NULL))
            return "a Go program";
        /* posix_spawn runs it in a child that has no signal handlers. */
        if (spec->begin.function &&
            dfp_point_allows_file(&(struct dfp_point){.library = "libc"}, code->path) &&
            dfp_point_allows_file(&spec->begin, code->path) &&
            dfp_match_functions(check->arena, code, spec->begin.function).entries.len)
            return "the C library";
    }
    return texts > DFP_TRAP_REQUESTS ? "more than two arguments" : NULL;
}

static int check_text(struct dfp_probe_check *check, const struct dfp_probe_spec *spec, struct dfp_error *err)
{
    if (check->by_uprobes || !dfp_probe_spec_reads_text(spec))
        return 0;
    const char *obstacle = text_obstacle(check, spec);
    check->needs_trap_library = true;
    return !obstacle
               ? 0
               : dfp_fail(
                     err, -ENOTSUP,
                     check->launches
                         ? "run dfprof as root, or tag an integer"
                         : "run dfprof as root, start the program under 'dfprof record', or tag an integer",
                     "the text for '%s' cannot be read at the moment of the call from %s without privilege, "
                     "and "
                     "text that is read later may be another call's",
                     spec->name, obstacle);
}

int dfp_check_probes(struct dfp_probe_check *check, struct dfp_error *err)
{
    struct dfp_map places = {0};
    size_t returns = 0, fitting = 0;
    int rc = 0;

    for (const struct dfp_probe_spec *spec = check->specs->items;
         rc == 0 && spec < check->specs->items + check->specs->len; spec++) {
        size_t before = places.len;
        rc = check_point(check, spec, &spec->begin, &places, err);
        rc = rc < 0 ? rc : check_text(check, spec, err);
        returns += !spec->end.text && places.len > before;
        if (rc == 0 && spec->end.text)
            rc = check_point(check, spec, &spec->end, &places, err);
        fitting += places.len + returns + check->needs_trap_library <= DFP_DEBUG_REGISTERS;
    }
    if (rc == 0 && !check->by_uprobes && fitting < check->specs->len)
        rc = dfp_fail(err, -E2BIG,
                      "probe less at a time, or run dfprof as root, whose uprobes have no such limit",
                      "these operations and phases need %zu hardware breakpoints, and a thread has %d, so "
                      "only the first "
                      "%zu fit (a function takes two, a static probe one for each place that it is in, and "
                      "text one more)",
                      places.len + returns + check->needs_trap_library, DFP_DEBUG_REGISTERS, fitting);
    dfp_map_free(&places);
    return rc;
}
