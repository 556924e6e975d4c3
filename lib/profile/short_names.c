#include "profile/short_names.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

/* The place after the bracket that closes the one at `open`; NULL when none does. */
static const char *skip_brackets(const char *open)
{
    char close = *open == '<' ? '>' : *open == '(' ? ')' : '}';
    size_t depth = 0;

    for (const char *c = open; *c; c++) {
        depth += *c == *open;
        if (*c == close && !(close == '>' && c[-1] == '-') && !--depth)
            return c + 1;
    }
    return NULL;
}

static const char *skip_operator(const char *c)
{
    if (strncmp(c, "operator", strlen("operator")) != 0)
        return c;
    c += strlen("operator");
    if (*c == ' ')
        return c + strcspn(c, "(<");
    return !strncmp(c, "()", 2) ? c + 2 : c + strspn(c, "<>=!+-*/%&|^~[],");
}

/* Drops the brackets at `c` or copies them, and gives what follows; NULL when they do not close. */
static const char *shorten_brackets(struct dfp_buffer *out, const char *c)
{
    const char *end = skip_brackets(c);
    bool follows_name = out->len && !strchr(": .", out->data[out->len - 1]);

    if (!end)
        return NULL;
    if (!strncmp(c, "(anonymous namespace)::", strlen("(anonymous namespace)::")))
        return end + 2;
    if (*c == '(' && follows_name)
        return end + (strncmp(end, " const", strlen(" const")) ? 0 : strlen(" const"));
    if (*c == '<' && follows_name)
        dfp_buffer_printf(out, "<…>");
    else
        dfp_buffer_append(out, c, (size_t)(end - c));
    return end;
}

/* False for a name that is not shaped like one of C++ or Rust. Only a template's name has a return type: all
 * before the last space, when its parameters come. */
static bool shorten(struct dfp_buffer *out, const char *name)
{
    bool in_name = true; /* no parameters seen yet */
    size_t type_len = 0;

    for (const char *c = name, *end; *c; c = end) {
        if (in_name && *c == '(' && strncmp(c, "(anon", strlen("(anon")) != 0 &&
            (c == name || c[-1] != ' ')) {
            in_name = false;
            if (type_len && c[-1] == '>') {
                out->len -= type_len;
                memmove(out->data, out->data + type_len, out->len);
            }
        }
        if (strchr("<({", *c)) {
            if (!(end = shorten_brackets(out, c)))
                return false;
            continue;
        }
        end = DFP_MAX(skip_operator(c), c + 1);
        dfp_buffer_append(out, c, (size_t)(end - c));
        if (*c == ' ' && in_name && c[1] != '<')
            type_len = out->len;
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

const char **dfp_short_names(struct dfp_arena *arena, const char *const *names, uint32_t count)
{
    const char **labels = dfp_arena_alloc(arena, count, sizeof *labels);
    struct dfp_buffer out = {0};

    for (uint32_t i = 0; i < count; i++) {
        const char *name = names[i], *call = strchr(name, '(');
        bool native = strstr(name, "::") || (call && call > name && call[-1] != ' ' && call[-1] != '.');
        out.len = 0;
        labels[i] = native && *name != '[' && shorten(&out, name)
                        ? dfp_arena_format(arena, "%s", dfp_buffer_text(&out))
                    : has_package_path(name) ? dfp_basename(name)
                                             : name;
    }
    dfp_buffer_free(&out);
    return labels;
}
