#include "profile/short_names.h"

#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_MARKS = 12,     /* a name that needs more to be told apart is shown whole */
    SHORT_BRACKETS = 26, /* bytes; brackets that differ are shown whole up to this */
};

/* A name, with the places in it where it parts from others that would read the same. */
struct name {
    const char *text;
    const char *proper;            /* after its return type */
    DFP_ARRAY(const char *) marks; /* in order */
    uint32_t index, group;
};

static bool starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

/* ---- One name ---- */

/* What follows an operator's name, whose signs are not brackets; `c` itself when none starts there. */
static const char *skip_operator(const char *name, const char *c)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                        "<=",  ">=",  "->",  "()",  "<",  ">"};

    if (*c != 'o' || !starts(c, "operator") || (c > name && in_word(c[-1])))
        return c;
    c += strlen("operator");
    if (*c == ' ')
        return c + strcspn(c, "(<>,)");
    if (starts(c, "<<") && in_word(c[2])) /* clang's "operator<<int>" */
        return c + 1;
    for (size_t i = 0; i < DFP_COUNT(signs); i++)
        if (starts(c, signs[i]))
            return c + strlen(signs[i]);
    return c;
}

/* What follows the bracket that closes the one at `open`; NULL when none does. Within parentheses, < and >
 * may be comparisons. */
static const char *skip_brackets(const char *name, const char *open)
{
    char close = *open == '<' ? '>' : *open == '(' ? ')' : '}';
    size_t depth = 0, parentheses = 0;

    for (const char *c = open; *c; c = DFP_MAX(skip_operator(name, c), c + 1)) {
        if (close == '>' && (*c == '(' || parentheses)) {
            parentheses = parentheses + (*c == '(') - (*c == ')');
            continue;
        }
        depth += *c == *open;
        if (*c == close && !(close == '>' && c[-1] == '-') && !--depth)
            return c + 1;
    }
    return NULL;
}

static void append(struct dfp_buffer *out, const char *from, const char *to)
{
    dfp_buffer_append(out, from, (size_t)(to - from));
}

/* The brackets, and within them the word at each mark. `close` is the closing one. */
static void append_marked(struct dfp_buffer *out, const struct name *name, const char *open,
                          const char *close)
{
    const char *shown = close - open < SHORT_BRACKETS ? close : open + 1;

    append(out, open, shown);
    dfp_each (mark, &name->marks) {
        const char *from = *mark, *to = *mark;
        if (from < shown || from > close)
            continue;
        while (from > shown && in_word(from[-1]))
            from--;
        while (to < close && to < *mark + 2 && !in_word(*to))
            to++;
        while (to < close && (in_word(*to) || *to == ':'))
            to++;
        dfp_buffer_printf(out, "%s", from > shown ? "…" : "");
        append(out, from, shown = to);
    }
    dfp_buffer_printf(out, "%s%c", shown < close ? "…" : "", *close);
}

static bool has_mark(const struct name *name, const char *from, const char *to)
{
    dfp_each (mark, &name->marks)
        if (*mark >= from && *mark <= to)
            return true;
    return false;
}

/* Drops the brackets at `c` or copies them, and gives what follows; NULL when they do not close. */
static const char *shorten_brackets(struct dfp_buffer *out, const struct name *name, const char *c,
                                    bool follows_name)
{
    const char *end = skip_brackets(name->text, c);

    if (!end)
        return NULL;
    if (starts(c, "(anonymous namespace)::"))
        return end + strlen("::");
    const char *after = *c == '(' && follows_name && starts(end, " const") ? end + strlen(" const") : end;
    if (*c == '{' || !follows_name) {
        append(out, c, end);
    } else if (has_mark(name, c, *c == '(' ? end : end - 1)) {
        append_marked(out, name, c, end - 1);
        append(out, end, after);
    } else if (*c == '<') {
        dfp_buffer_printf(out, "<…>");
    }
    return after;
}

/* False for a name that is not shaped like one of C++ or Rust. Only a template's name has a return type: all
 * before the last space, when its parameters come. */
static bool shorten_native(struct dfp_buffer *out, struct name *name)
{
    const char *after_space = name->text, *after_operator = NULL;
    bool in_name = true; /* no parameters seen yet */
    size_t type_len = 0;

    for (const char *c = name->text, *end; *c; c = end) {
        if (in_name && *c == '(' && !starts(c, "(anon") && (c == name->text || c[-1] != ' ')) {
            in_name = false;
            if (type_len && c[-1] == '>') {
                out->len -= type_len;
                memmove(out->data, out->data + type_len, out->len);
                name->proper = after_space;
            }
        }
        if (strchr("<({", *c)) {
            bool follows_name =
                out->len && (!strchr(": .", out->data[out->len - 1]) || c - 1 == after_operator);
            if (!(end = shorten_brackets(out, name, c, follows_name)))
                return false;
            continue;
        }
        end = skip_operator(name->text, c);
        after_operator = end > c ? end : after_operator;
        append(out, c, end = DFP_MAX(end, c + 1));
        if (*c == ' ' && in_name && c[1] != '<') {
            type_len = out->len;
            after_space = end;
        }
    }
    return out->len;
}

/* As Go's "github.com/org/repo/pkg.Func". A short path, such as "net/http", is part of the name. */
static bool has_package_path(const char *name)
{
    const char *last = dfp_basename(name);
    size_t folders = (size_t)(last - name);

    return *name != '/' && strchr(name, '/') != strrchr(name, '/') && strchr(last, '.') &&
           strcspn(name, " [(:") >= folders;
}

static const char *shorten(struct dfp_arena *arena, struct dfp_buffer *scratch, struct name *name)
{
    const char *text = name->text, *call = strchr(text, '(');
    bool native = strstr(text, "::") || (call && call > text && call[-1] != ' ' && call[-1] != '.');

    scratch->len = 0;
    if (native && *text != '[' && shorten_native(scratch, name))
        return memcpy(dfp_arena_alloc(arena, scratch->len + 1, 1), scratch->data, scratch->len);
    return !name->marks.len && has_package_path(text) ? dfp_basename(text) : text;
}

/* ---- Keeping them apart ---- */

/* The names that have one result. */
struct group {
    const char *text, *proper; /* of the first */
    size_t common;             /* how much of that they all share */
    bool differ;
};

static void join(struct group *group, const struct name *name)
{
    if (!group->text)
        *group = (struct group){name->text, name->proper, strlen(name->proper), false};
    size_t common = 0;
    while (common < group->common && group->proper[common] == name->proper[common])
        common++;
    group->common = common;
    group->differ = group->differ || strcmp(group->text, name->text) != 0;
}

/* Each round marks, in every name that is still ambiguous, the first place where its group differs. */
const char **dfp_short_names(struct dfp_arena *arena, const char *const *texts, uint32_t count)
{
    const char **results = dfp_arena_alloc(arena, count, sizeof *results);
    DFP_ARRAY(struct name) pending = {0};
    DFP_ARRAY(struct group) groups = {0};
    struct dfp_interner seen = {0};
    struct dfp_buffer scratch = {0};

    for (uint32_t i = 0; i < count; i++)
        dfp_push(&pending, (struct name){texts[i], texts[i], .index = i});
    while (pending.len) {
        dfp_each (name, &pending) {
            const char *result = results[name->index] = shorten(arena, &scratch, name);
            name->group = dfp_intern(&seen, result, strlen(result));
            dfp_resize(&groups, (size_t)seen.entries.len + 1);
            join(&groups.items[name->group], name);
        }
        uint32_t kept = 0;
        dfp_each (name, &pending) {
            const struct group *group = &groups.items[name->group];
            if (group->differ && name->marks.len < MOST_MARKS &&
                strcmp(results[name->index], name->text) != 0) {
                dfp_push(&name->marks, name->proper + group->common);
                pending.items[kept++] = *name;
                continue;
            }
            results[name->index] = group->differ ? name->text : results[name->index];
            dfp_array_free(&name->marks);
        }
        pending.len = kept;
    }
    dfp_buffer_free(&scratch);
    dfp_interner_free(&seen);
    dfp_array_free(&groups);
    dfp_array_free(&pending);
    return results;
}
