#include "probes/listing.h"

#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"
#include "probes/arguments.h"
#include "probes/functions.h"
#include "sampler/proc.h"
#include "symbols/demangle.h"

#include <ctype.h>
#include <fnmatch.h>

static bool matches(const char *name, const char *pattern)
{
    return !pattern || strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

/* ---- Static probes ---- */

static bool are_one_probe(const struct dfp_static_probe *a, const struct dfp_static_probe *b)
{
    return !strcmp(a->name, b->name) && !strcmp(a->provider, b->provider);
}

/* Its places in the code; 0 when it is not the first of them. */
static uint32_t count_places(const struct dfp_code_file *file, const struct dfp_static_probe *probe)
{
    uint32_t places = 0;

    dfp_each (other, &file->probes) {
        if (other < probe && are_one_probe(other, probe))
            return 0;
        places += are_one_probe(other, probe);
    }
    return places;
}

static void list_probe(struct dfp_arena *arena, struct dfp_probe_listing *listing,
                       const struct dfp_code_file *file, const struct dfp_static_probe *probe,
                       uint32_t places)
{
    struct dfp_listed_probe listed = {.point =
                                          dfp_arena_format(arena, "usdt:%s:%s", probe->provider, probe->name),
                                      .file = dfp_arena_format(arena, "%s", file->path),
                                      .places = places,
                                      .has_semaphore = probe->semaphore};

    for (uint32_t i = 0; i < DFP_MIN(dfp_probe_argument_count(probe->arguments), DFP_PROBE_ARGUMENT_LIMIT);
         i++) {
        struct dfp_argument argument = dfp_probe_argument(probe->arguments, i);
        dfp_add(arena, &listed.arguments,
                argument.bytes
                    ? dfp_arena_format(arena, "%sint%d", argument.is_signed ? "" : "u", 8 * argument.bytes)
                    : "other");
    }
    dfp_add(arena, &listing->probes, listed);
}

/* The length of the name before one of these endings and its underscores; 0 when it has none of them. */
static size_t stem_before(const char *name, const char *const *endings)
{
    for (size_t len = strlen(name); *endings; endings++) {
        size_t stem = len - strlen(*endings);
        if (len <= strlen(*endings) || strcmp(name + stem, *endings) != 0)
            continue;
        while (stem && name[stem - 1] == '_')
            stem--;
        return stem;
    }
    return 0;
}

static bool is_identifier(const char *name)
{
    while (isalnum((unsigned char)*name) || *name == '_')
        name++;
    return !*name;
}

static void list_pair(struct dfp_arena *arena, struct dfp_probe_listing *listing,
                      const struct dfp_code_file *file, const struct dfp_static_probe *first)
{
    size_t stem = stem_before(first->name, (const char *[]){"_start", "_begin", NULL});

    /* A pair is offered for pasting, so it must hold nothing that a shell would act on. */
    if (!is_identifier(first->name) || !is_identifier(first->provider))
        return;
    for (uint32_t i = 0; stem && i < file->probes.len; i++) {
        const struct dfp_static_probe *last = &file->probes.items[i];
        if (stem_before(last->name, (const char *[]){"_done", "_end", NULL}) == stem &&
            !strncmp(first->name, last->name, stem) && !strcmp(first->provider, last->provider)) {
            dfp_add(arena, &listing->pairs,
                    dfp_arena_format(arena, "%.*s=usdt:%s:%s..usdt:%s:%s", (int)stem, first->name,
                                     first->provider, first->name, last->provider, last->name));
            return;
        }
    }
}

static size_t promise_of(const char *pair)
{
    static const char *const units_of_work[] = {"request=", "query=", "command=", "transaction="};
    size_t place = 0;

    while (place < DFP_COUNT(units_of_work) &&
           strncmp(pair, units_of_work[place], strlen(units_of_work[place])) != 0)
        place++;
    return DFP_COUNT(units_of_work) - place;
}

static int by_promise(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = DFP_ORDER(promise_of(b), promise_of(a));

    return order ? order : strcmp(a, b);
}

static int by_point(const void *left, const void *right)
{
    return strcmp(((const struct dfp_listed_probe *)left)->point,
                  ((const struct dfp_listed_probe *)right)->point);
}

static void list_static_probes(struct dfp_arena *arena, struct dfp_probe_listing *listing,
                               const struct dfp_code_file *file, const char *pattern)
{
    dfp_each (probe, &file->probes) {
        char *point = dfp_format("usdt:%s:%s", probe->provider, probe->name);
        uint32_t places =
            matches(probe->name, pattern) || matches(point, pattern) ? count_places(file, probe) : 0;
        free(point);
        if (places) {
            list_probe(arena, listing, file, probe, places);
            list_pair(arena, listing, file, probe);
        }
    }
}

/* ---- Functions ---- */

static void list_functions(struct dfp_arena *arena, struct dfp_probe_listing *listing,
                           struct dfp_program_file *file, const char *pattern)
{
    const char *path = dfp_arena_format(arena, "%s", file->code.path);
    struct dfp_buffer name = {0}, short_name = {0};
    struct dfp_interner seen = {0};

    dfp_code_file_read_functions(&file->code);
    listing->is_stripped |= file->is_main && !file->code.has_local_names;
    dfp_each (function, &file->code.functions) {
        if (function->is_chooser || !dfp_is_function_entry(function->symbol))
            continue;
        dfp_demangle(function->symbol, &name);
        dfp_function_short_name(dfp_buffer_text(&name), &short_name);
        if (!matches(dfp_buffer_text(&short_name), pattern) || dfp_intern_find(&seen, name.data, name.len))
            continue;
        dfp_intern(&seen, name.data, name.len);
        const char *full = dfp_arena_format(arena, "%s", dfp_buffer_text(&name));
        const char *point = file->is_main ? full : dfp_arena_format(arena, "%s@%s", full, dfp_basename(path));
        dfp_add(arena, &listing->functions, (struct dfp_listed_function){point, full, path, function->start});
    }
    dfp_interner_free(&seen);
    dfp_buffer_free(&name);
    dfp_buffer_free(&short_name);
}

/* The program's own come first, and among those the shortest, which is the nearest to the pattern. */
static int by_nearness(const void *left, const void *right)
{
    const struct dfp_listed_function *a = left, *b = right;
    int order = DFP_ORDER(a->point != a->name, b->point != b->name);

    order = order ? order : DFP_ORDER(strcspn(a->name, "("), strcspn(b->name, "("));
    return order ? order : strcmp(a->point, b->point);
}

struct dfp_probe_listing dfp_list_probes(struct dfp_arena *arena, struct dfp_program *program,
                                         const char *pattern)
{
    struct dfp_probe_listing listing = {0};

    dfp_each (file, &program->files) {
        list_static_probes(arena, &listing, &(*file)->code, pattern);
        if (pattern)
            list_functions(arena, &listing, *file, pattern);
    }
    dfp_sort(&listing.probes, by_point);
    dfp_sort(&listing.pairs, by_promise);
    dfp_sort(&listing.functions, by_nearness);
    listing.suggestion = listing.pairs.len       ? listing.pairs.items[0]
                         : listing.functions.len ? listing.functions.items[0].point
                                                 : NULL;
    return listing;
}

const char *dfp_probe_command(struct dfp_arena *arena, const struct dfp_probe_listing *listing,
                              const char *pid, const char *program)
{
    const char *words[] = {
        "dfprof", "record", "--operation", listing->suggestion, pid ? "--pid" : "--", pid ? pid : program,
        "-d",     "10"};

    return listing->suggestion
               ? dfp_arena_adopt(arena, dfp_quote_command(words, DFP_COUNT(words) - (pid ? 0 : 2)))
               : NULL;
}

const char *dfp_suggest_pair(struct dfp_arena *arena, const char *path)
{
    struct dfp_program program = {0};
    struct dfp_error ignored;

    dfp_program_add_file(&program, path, false, &ignored);
    const char *pair = dfp_list_probes(arena, &program, NULL).suggestion;
    dfp_program_deinit(&program);
    return pair;
}
