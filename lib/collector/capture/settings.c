#include "collector/capture/settings.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "sampler/counter_kinds.h"
#include "wire/request.h"

#include <ctype.h>
#include <errno.h>

struct reading {
    struct dfp_error *err;
    int rc;
};

static const char *text(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static void refuse(struct reading *r, const char *variable, const char *option, const char *remedy)
{
    if (r->rc == 0)
        r->rc =
            dfp_fail(r->err, -EINVAL, remedy, "%s (%s) cannot be '%.100s'", variable, option, text(variable));
}

static uint64_t count(struct reading *r, const char *variable, const char *option, uint64_t otherwise,
                      uint64_t least, uint64_t most, const char *remedy)
{
    uint64_t value = otherwise;

    if (text(variable) && (!dfp_parse_count(text(variable), &value) || value < least || value > most))
        refuse(r, variable, option, remedy);
    return value;
}

static uint64_t duration(struct reading *r, const char *variable, const char *option, uint64_t least_ns,
                         const char *remedy)
{
    uint64_t ns = 0;

    if (text(variable) && (!dfp_parse_duration(text(variable), &ns) || ns < least_ns || ns > INT64_MAX))
        refuse(r, variable, option, remedy);
    return ns;
}

/* The first word is the default. */
static unsigned choice(struct reading *r, const char *variable, const char *option, const char *const *words,
                       const char *remedy)
{
    for (unsigned i = 0; words[i]; i++)
        if (!text(variable) || !strcmp(text(variable), words[i]))
            return i;
    refuse(r, variable, option, remedy);
    return 0;
}

static bool flag(struct reading *r, const char *variable, const char *option)
{
    return choice(r, variable, option, (const char *[]){"0", "1", NULL}, "use 1 or 0");
}

static void read_meta(struct reading *r, struct dfp_settings *s)
{
    s->meta = text("DFPROF_META");
    for (const char *line = s->meta; line && *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (*line == '=' || line[strcspn(line, "=\n")] != '=')
            refuse(r, "DFPROF_META", "--meta", "give KEY=VALUE");
}

/* A number of bytes, which may end in K, M or G, with or without "B" or "iB". */
static void read_heap(struct reading *r, struct dfp_settings *s)
{
    const char *value = text("DFPROF_HEAP");
    char *rest;

    if (!(s->heap_is_set = value))
        return;
    uint64_t number = strtoull(value, &rest, 10);
    const char *units = "KMG", *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    rest += unit != NULL;
    if (!isdigit((unsigned char)*value) || number > UINT64_C(1) << 30 >> shift ||
        (*rest && strcasecmp(rest, "B") != 0 && !(unit && strcasecmp(rest, "iB") == 0)))
        refuse(r, "DFPROF_HEAP", "--heap", "use 1, 0, or the bytes between samples, up to 1G, such as 64K");
    s->heap_distance = strcmp(value, "1") ? number << shift : DFP_DEFAULT_HEAP_DISTANCE;
}

static void read_files(struct reading *r, struct dfp_settings *s)
{
    s->output = text("DFPROF_OUTPUT");
    s->report = text("DFPROF_REPORT");
    s->name = text("DFPROF_NAME");
    s->hz = (uint32_t)count(r, "DFPROF_HZ", "--rate", DFP_DEFAULT_HZ, 1, DFP_MAX_HZ,
                            "use 1 to 10000 samples a second, such as 100 or 1000");
    s->waits = flag(r, "DFPROF_WAITS", "--waits");
    s->rotate_ns = duration(r, "DFPROF_ROTATE", "--rotate", 100 * DFP_MS, "give 100ms or more, such as 60s");
    s->keep_pieces = count(r, "DFPROF_KEEP", "--keep", 0, 1, UINT32_MAX, "give a number of pieces, from 1");
    if (s->keep_pieces && !s->rotate_ns)
        refuse(r, "DFPROF_KEEP", "--keep", "it needs DFPROF_ROTATE (--rotate)");
    s->on_rotate = text("DFPROF_ON_ROTATE");
    if (s->on_rotate && !s->rotate_ns)
        refuse(r, "DFPROF_ON_ROTATE", "--on-rotate", "it needs DFPROF_ROTATE (--rotate)");
    if (s->on_rotate && !s->on_rotate[strspn(s->on_rotate, " \t\n")])
        refuse(r, "DFPROF_ON_ROTATE", "--on-rotate", "give a command");
}

static char *cache_folder(struct reading *r)
{
    const char *value = text("DFPROF_CACHE");

    if (!value || !strcmp(value, "1"))
        return dfp_cache_default_folder();
    if (*value != '/' && strcmp(value, "0") != 0 && r->rc == 0)
        r->rc = dfp_fail(r->err, -EINVAL, "give a folder's full path, or 0 for no cache",
                         "DFPROF_CACHE cannot be '%.100s'", value);
    return *value == '/' ? dfp_format("%s", value) : NULL;
}

int dfp_settings_read(struct dfp_settings *s, bool by_api, struct dfp_error *err)
{
    struct reading r = {.err = err};

    *s = (struct dfp_settings){.hz = DFP_DEFAULT_HZ};
    if (!by_api)
        read_files(&r, s);
    read_meta(&r, s);
    read_heap(&r, s);
    s->sampler =
        choice(&r, "DFPROF_SAMPLER", "--sampler", (const char *[]){"auto", "perf", "timer", "none", NULL},
               "use auto, perf, timer or none");
    s->rings = choice(&r, "DFPROF_RINGS", "--rings", (const char *[]){"auto", "cpu", "thread", NULL},
                      "use auto, cpu or thread");
    s->stack_bytes = ~7u & (uint32_t)count(&r, "DFPROF_STACK_SIZE", "--stack-size", DFP_DEFAULT_STACK_BYTES,
                                           512, DFP_MAX_STACK_BYTES, "use 512 to 65528 bytes");
    s->stack_is_fixed = text("DFPROF_STACK_SIZE");
    s->program = text("DFPROF_PROGRAM");
    s->keep_slower_than_ns =
        duration(&r, "DFPROF_KEEP_SLOWER_THAN", "--keep-slower-than", 1, "give a duration, such as 200ms");
    if (text("DFPROF_COUNTERS") && !dfp_parse_counters(text("DFPROF_COUNTERS"), &s->counters))
        refuse(
            &r, "DFPROF_COUNTERS", "--counters",
            "list some of page-faults, minor-faults, major-faults, context-switches, cpu-migrations, "
            "task-clock, cycles, instructions, cache-references, cache-misses, branches and branch-misses");
    s->python_frames =
        !text("DFPROF_INTERPRETER_FRAMES") || flag(&r, "DFPROF_INTERPRETER_FRAMES", "--interpreter-frames");
    s->symbols.debuginfod = flag(&r, "DFPROF_DEBUGINFOD", "--debuginfod");
    s->symbols.cache_folder = cache_folder(&r);
    for (const char *list = text("DFPROF_SYMBOL_DIR"); list && *list; list += *list == ':') {
        size_t len = strcspn(list, ":");
        if (len)
            dfp_push(&s->symbols.symbol_dirs, dfp_format("%.*s", (int)len, list));
        list += len;
    }
    return r.rc;
}

int dfp_settings_read_targets(struct dfp_settings *s, pid_t pid, struct dfp_error *err)
{
    const char *kind = text("DFPROF_TARGET") ? text("DFPROF_TARGET") : "";

    s->targets = (struct dfp_targets){.without_children = !strcmp(kind, "pids"),
                                      .cgroup = !strcmp(kind, "cgroup") ? text("DFPROF_CGROUP") : NULL,
                                      .all = !strcmp(kind, "all")};
    if (s->targets.cgroup || s->targets.all)
        return 0;
    if (*kind && text("DFPROF_PIDS"))
        return dfp_parse_pids(text("DFPROF_PIDS"), &s->targets.pids, err);
    dfp_push(&s->targets.pids, (uint32_t)pid);
    return 0;
}

int dfp_settings_read_probes(struct dfp_settings *s, struct dfp_error *err)
{
    struct reading r = {.err = err};

    s->probes.operations = text("DFPROF_OPERATIONS");
    s->probes.phases = text("DFPROF_PHASES");
    s->probes.tags = text("DFPROF_PROBE_TAGS");
    s->probes.warnings = text("DFPROF_PROBE_WARNINGS");
    s->probes.pair = text("DFPROF_PROBE_PAIR");
    s->probes.mechanism = choice(&r, "DFPROF_PROBE_WITH", "--probe-with", dfp_mechanism_names,
                                 "use auto, breakpoints or uprobes");
    s->probes.limit_percent = (uint32_t)count(&r, "DFPROF_PROBE_LIMIT", "--probe-limit", 10, 1, 100,
                                              "give a percentage from 1 to 100");
    return r.rc;
}

void dfp_settings_deinit(struct dfp_settings *settings)
{
    dfp_array_free(&settings->targets.pids);
    dfp_each (folder, &settings->symbols.symbol_dirs)
        free((char *)*folder);
    dfp_array_free(&settings->symbols.symbol_dirs);
    free(settings->symbols.cache_folder);
}
