#include "probes/spec.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define SPEC_FORMS                                                                                           \
    "write [NAME=]FUNCTION or NAME=POINT..POINT, where a POINT is a FUNCTION or usdt:PROVIDER:PROBE"
#define TAG_FORMS "write NAME:KEY=argN or NAME:KEY=str(argN), with N from 0 to 11"

enum { NAME_LIMIT = 255 };

static char *trimmed(struct dfp_arena *arena, const char *text, size_t len)
{
    for (; len && isspace((unsigned char)*text); len--)
        text++;
    while (len && isspace((unsigned char)text[len - 1]))
        len--;
    return memcpy(dfp_arena_alloc(arena, len + 1, 1), text, len);
}

/* Passes over a C++ parameter list, which may hold "...". */
static const char *find_outside_parentheses(const char *text, const char *sought)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '(') - (*text == ')');
        if (depth <= 0 && !strncmp(text, sought, strlen(sought)))
            return text;
    }
    return NULL;
}

/* The sign after a name, which is not the one in C++'s operator= or operator+=. */
static const char *find_name_end(const char *text)
{
    const char *sign = find_outside_parentheses(text, "="), *word_end = sign;

    while (word_end && word_end > text && strchr("+-*/%^&|!<> ", word_end[-1]))
        word_end--;
    return word_end && word_end - text >= 8 && !strncmp(word_end - 8, "operator", 8) ? NULL : sign;
}

static bool parse_point(struct dfp_arena *arena, const char *text, size_t len, struct dfp_point *point)
{
    point->text = trimmed(arena, text, len);
    const char *at = find_outside_parentheses(point->text, "@");
    char *place = trimmed(arena, point->text, at ? (size_t)(at - point->text) : strlen(point->text));

    point->library = at ? trimmed(arena, at + 1, strlen(at + 1)) : NULL;
    if (!*place || (at && !*point->library))
        return false;
    if (strncmp(place, "usdt:", 5) != 0 || place[5] == ':') {
        point->function = place;
        return true;
    }
    char *probe = place + 5;
    point->provider = strsep(&probe, ":");
    point->probe = probe;
    return probe && *probe && !strchr(probe, ':');
}

static struct dfp_probe_spec *spec_named(struct dfp_probe_specs *specs, const char *name)
{
    for (uint32_t i = 0; i < specs->len; i++)
        if (!strcmp(specs->items[i].name, name))
            return &specs->items[i];
    return NULL;
}

static int parse_spec(struct dfp_probe_specs *specs, const char *text, bool is_phase, struct dfp_error *err)
{
    const char *option = is_phase ? "--phase" : "--operation", *sign = find_name_end(text);
    const char *points = sign ? sign + 1 : text, *dots = find_outside_parentheses(points, "..");
    struct dfp_probe_spec spec = {.is_phase = is_phase};

    if (!parse_point(&specs->arena, points, dots ? (size_t)(dots - points) : strlen(points), &spec.begin) ||
        (dots && !parse_point(&specs->arena, dots + 2, strlen(dots + 2), &spec.end)) || sign == text)
        return dfp_fail(err, -EINVAL, SPEC_FORMS, "%s cannot be '%.200s'", option, text);
    if (!dots && !spec.begin.function)
        return dfp_fail(err, -EINVAL, "give the probe at which it ends too, as NAME=POINT..POINT",
                        "%s '%.200s' has no end, since a static probe is one point", option, text);
    if (dots && !sign)
        return dfp_fail(err, -EINVAL, "write NAME=POINT..POINT", "%s '%.200s' needs a name", option, text);
    spec.name = sign ? trimmed(&specs->arena, text, (size_t)(sign - text)) : spec.begin.function;
    if (!*spec.name || strlen(spec.name) > NAME_LIMIT)
        return dfp_fail(err, -EINVAL, "give it one of 1 to 255 bytes, as NAME=FUNCTION",
                        "the name of %s '%.200s' is empty or too long", option, text);
    if (specs->len == DFP_PROBE_SPEC_LIMIT)
        return dfp_fail(err, -E2BIG, "give fewer", "there are more than %d operations and phases",
                        DFP_PROBE_SPEC_LIMIT);
    const struct dfp_probe_spec *same = spec_named(specs, spec.name);
    if (same && !strcmp(same->begin.text, spec.begin.text))
        return dfp_fail(err, -EINVAL, "give it once", "'%.200s' is given twice", text);
    specs->items[specs->len++] = spec;
    return 0;
}

static bool parse_value(const char *text, struct dfp_probe_tag *tag)
{
    char *end;

    tag->is_text = !strncmp(text, "str(", 4);
    text += tag->is_text ? 4 : 0;
    if (strncmp(text, "arg", 3) != 0 || !isdigit((unsigned char)text[3]))
        return false;
    unsigned long argument = strtoul(text + 3, &end, 10);
    tag->argument = (uint32_t)argument;
    return argument < DFP_PROBE_ARGUMENT_LIMIT && !strcmp(end, tag->is_text ? ")" : "");
}

static int parse_tag(struct dfp_probe_specs *specs, const char *text, struct dfp_error *err)
{
    const char *sign = strrchr(text, '='), *colon = sign ? memrchr(text, ':', (size_t)(sign - text)) : NULL;
    struct dfp_probe_tag tag = {.key = colon ? trimmed(&specs->arena, colon + 1, (size_t)(sign - colon - 1))
                                             : ""};

    if (!colon || !*tag.key || strlen(tag.key) > NAME_LIMIT ||
        !parse_value(trimmed(&specs->arena, sign + 1, strlen(sign + 1)), &tag))
        return dfp_fail(err, -EINVAL, TAG_FORMS, "--probe-tag cannot be '%.200s'", text);
    const char *name = trimmed(&specs->arena, text, (size_t)(colon - text));
    if (!spec_named(specs, name))
        return dfp_fail(err, -EINVAL, "give the name of an --operation or --phase",
                        "--probe-tag '%.200s' is for '%.200s', and there is no such scope", text, name);
    for (struct dfp_probe_spec *spec = specs->items; spec < specs->items + specs->len; spec++) {
        if (strcmp(spec->name, name) != 0)
            continue;
        if (spec->tag_count == DFP_PROBE_TAG_LIMIT)
            return dfp_fail(err, -E2BIG, "give fewer", "'%s' has more than %d tags", name,
                            DFP_PROBE_TAG_LIMIT);
        spec->tags[spec->tag_count++] = tag;
    }
    return 0;
}

int dfp_probe_specs_parse(struct dfp_probe_specs *specs, const char *operations, const char *phases,
                          const char *tags, struct dfp_error *err)
{
    enum { OPERATIONS, PHASES, TAGS };
    const char *lists[] = {[OPERATIONS] = operations, [PHASES] = phases, [TAGS] = tags};
    int rc = 0;

    *specs = (struct dfp_probe_specs){0};
    for (int kind = OPERATIONS; kind <= TAGS; kind++) {
        for (const char *line = lists[kind], *end; line && rc == 0; line = *end ? end + 1 : NULL) {
            end = strchrnul(line, '\n');
            const char *text = trimmed(&specs->arena, line, (size_t)(end - line));
            rc = kind == TAGS ? parse_tag(specs, text, err) : parse_spec(specs, text, kind == PHASES, err);
        }
    }
    return rc;
}

void dfp_probe_specs_free(struct dfp_probe_specs *specs)
{
    dfp_arena_free(&specs->arena);
    specs->len = 0;
}

bool dfp_probe_spec_reads_text(const struct dfp_probe_spec *spec)
{
    for (uint32_t i = 0; i < spec->tag_count; i++)
        if (spec->tags[i].is_text)
            return true;
    return false;
}

/* "libz", "libz.so" and "libz.so.1" all name libz.so.1.2.13, and "libc" names libc-2.28.so. */
static bool is_version_of(const char *file, const char *library)
{
    size_t len = strlen(library);

    return !strncmp(file, library, len) && (!file[len] || file[len] == '.' || file[len] == ' ' ||
                                            (file[len] == '-' && isdigit((unsigned char)file[len + 1])));
}

bool dfp_point_allows_file(const struct dfp_point *point, const char *path)
{
    const char *file = dfp_basename(path), *library = point->library ? dfp_basename(point->library) : NULL;

    return !library || is_version_of(file, library) ||
           (!strncmp(file, "lib", 3) && is_version_of(file + 3, library));
}
