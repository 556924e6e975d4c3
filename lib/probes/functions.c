#include "probes/functions.h"

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/guard.h"
#include "symbols/x86_calls.h"

#include <ctype.h>

enum { SHORTEST_STUB_BYTES = 8 };

enum fit { NO_FIT, BY_LAST_PARTS, WITHOUT_TEMPLATES, EXACT };

/* The forms in which a name is compared. None has spaces. */
enum form { WHOLE, NO_PARAMETERS, NO_TEMPLATES };

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The length up to the parameter list, which is the last group in parentheses if only qualifiers follow. */
static size_t without_parameters(const char *name)
{
    const char *at = strrchr(name, ')');

    if (!at || at[1 + strspn(at + 1, " &abcdefghijklmnopqrstuvwxyz")])
        return strlen(name);
    for (int depth = 1; depth && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    return at > name && !(at - name >= 8 && !strncmp(at - 8, "operator", 8)) ? (size_t)(at - name)
                                                                             : strlen(name);
}

static void put_form(const char *name, enum form form, struct dfp_buffer *out)
{
    const char *end = name + (form == WHOLE ? strlen(name) : without_parameters(name));
    bool in_rust_type = form == NO_TEMPLATES && *name == '<', in_operator = false;
    int depth = 0;

    out->len = 0;
    for (const char *at = name + in_rust_type; at < end; at++) {
        in_operator |= !depth && !strncmp(at, "operator", 8) && !is_word(at[8]);
        if (!strncmp(at, "[abi:", 5) && strchr(at, ']')) {
            at = strchr(at, ']');
        } else if (in_rust_type && !depth && (*at == '>' || !strncmp(at, " as ", 4))) {
            in_rust_type = false; /* "<Type as Trait>::method" is Type::method */
            depth = *at != '>';
        } else if (form == NO_TEMPLATES && !in_operator && (*at == '<' || depth)) {
            depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        } else if (*at != ' ') {
            dfp_buffer_append(out, at, 1);
        }
    }
}

void dfp_function_short_name(const char *full_name, struct dfp_buffer *name)
{
    put_form(full_name, NO_TEMPLATES, name);
}

static bool ends_in_parts(const char *name, const char *last_parts)
{
    size_t len = strlen(name), last_len = strlen(last_parts);

    return len >= last_len + 2 && !strcmp(name + len - last_len, last_parts) &&
           !strncmp(name + len - last_len - 2, "::", 2);
}

static enum fit fit_of(const char *full_name, const char *written)
{
    struct dfp_buffer name = {0}, sought = {0};
    bool from_the_top = !strncmp(written, "::", 2);
    enum fit best = NO_FIT;

    put_form(written + (from_the_top ? 2 : 0), WHOLE, &sought);
    for (enum form form = WHOLE; form <= NO_TEMPLATES; form++) {
        put_form(full_name, form, &name);
        if (!strcmp(dfp_buffer_text(&name), dfp_buffer_text(&sought)))
            best = DFP_MAX(best, form == NO_TEMPLATES ? WITHOUT_TEMPLATES : EXACT);
        else if (!from_the_top && ends_in_parts(dfp_buffer_text(&name), dfp_buffer_text(&sought)))
            best = DFP_MAX(best, BY_LAST_PARTS);
    }
    dfp_buffer_free(&name);
    dfp_buffer_free(&sought);
    return best;
}

bool dfp_function_name_fits(const char *full_name, const char *written)
{
    return fit_of(full_name, written) != NO_FIT;
}

/* A word that the symbol must hold, mangled or not, which spares demangling nearly all of them. */
static const char *word_to_look_for(struct dfp_arena *arena, const char *written)
{
    struct dfp_buffer plain = {0};

    put_form(written, NO_TEMPLATES, &plain);
    const char *name = dfp_arena_adopt(arena, (char *)dfp_buffer_text(&plain)), *word = name + strlen(name);
    while (word > name && is_word(word[-1]))
        word--;
    return strstr(name, "operator") || strstr(name, "std::") ? "" : word;
}

/* Leaves the symbol's full name in the buffer, if it fits. */
static enum fit fit_of_symbol(const char *symbol, const char *written, const char *word,
                              struct dfp_buffer *full_name)
{
    if (!strstr(symbol, word))
        return NO_FIT;
    dfp_demangle(symbol, full_name);
    return strcmp(symbol, written) == 0 ? EXACT : fit_of(dfp_buffer_text(full_name), written);
}

static bool has_suffix(const char *symbol, const char *suffix)
{
    return strstr(symbol + dfp_symbol_stem(symbol), suffix);
}

bool dfp_is_function_entry(const char *symbol)
{
    return !has_suffix(symbol, ".cold") && !has_suffix(symbol, ".part");
}

/* A constructor, or a generic function in Rust, has many symbols of one name. Static functions of two source
 * files have one symbol. */
static bool are_different(const struct dfp_function_match *a, const struct dfp_function_match *b)
{
    return strcmp(a->name, b->name) != 0 ||
           (!strcmp(a->symbol.symbol, b->symbol.symbol) && (a->symbol.is_local || b->symbol.is_local) &&
            !strchr(a->symbol.symbol, '@'));
}

static void add_match(struct dfp_arena *arena, struct dfp_function_matches *matches,
                      const struct dfp_function_symbol *function, const char *name)
{
    const char *symbol = function->symbol;
    struct dfp_function_match match = {*function, name,
                                       has_suffix(symbol, ".isra") || has_suffix(symbol, ".constprop") ||
                                           has_suffix(symbol, ".specialized")};
    bool differs = false;

    dfp_each (other, &matches->entries) {
        if (other->symbol.start == function->start)
            return;
        differs |= are_different(other, &match);
    }
    matches->ambiguous |= differs;
    match.name = dfp_arena_format(arena, "%s", name);
    dfp_add(arena, &matches->entries, match);
}

static void match_address(struct dfp_arena *arena, struct dfp_function_matches *matches,
                          const struct dfp_code_file *file, const char *text)
{
    char *end;
    uint64_t address = strtoull(text, &end, 16);
    struct dfp_fde bounds;

    if (!*end && dfp_code_file_function_at(file, address, &bounds) && bounds.start == address)
        add_match(arena, matches, &(struct dfp_function_symbol){.symbol = text, .start = address}, text);
}

struct dfp_function_matches dfp_match_functions(struct dfp_arena *arena, struct dfp_code_file *file,
                                                const char *name)
{
    struct dfp_function_matches matches = {0};
    const char *word = word_to_look_for(arena, name);
    struct dfp_buffer full_name = {0};
    enum fit best = BY_LAST_PARTS;

    dfp_code_file_read_functions(file);
    dfp_guard_begin();
    if (!strncmp(name, "0x", 2))
        match_address(arena, &matches, file, name);
    dfp_each (function, &file->functions) {
        enum fit fit = fit_of_symbol(function->symbol, name, word, &full_name);
        if (fit > best)
            matches = (struct dfp_function_matches){0};
        best = DFP_MAX(best, fit);
        matches.has_inlined_head |= fit == best && has_suffix(function->symbol, ".part");
        if (fit == best && dfp_is_function_entry(function->symbol))
            add_match(arena, &matches, function, dfp_buffer_text(&full_name));
    }
    dfp_buffer_free(&full_name);
    return dfp_guard_end() ? matches : (struct dfp_function_matches){0};
}

static void find_stubs_of(const struct dfp_image *image, const char *symbol, dfp_u64_array *stubs)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    struct dfp_plt_stub stub;
    GElf_Shdr plt;

    for (size_t i = 0; i < DFP_COUNT(sections); i++) {
        if (!dfp_image_section(image, sections[i], &plt) || plt.sh_size > image->size)
            continue;
        for (uint64_t at = 0; at < plt.sh_size; at += DFP_MAX(plt.sh_entsize, SHORTEST_STUB_BYTES))
            if (dfp_plt_find(image, plt.sh_addr + at, &stub) && stub.symbol && !strcmp(stub.symbol, symbol))
                dfp_push(stubs, plt.sh_addr + at);
    }
}

void dfp_find_import_stubs(struct dfp_code_file *file, const char *name, dfp_u64_array *stubs)
{
    struct dfp_arena arena = {0};
    struct dfp_buffer full_name = {0};
    const char *word = word_to_look_for(&arena, name);

    dfp_code_file_read_functions(file);
    dfp_guard_begin();
    dfp_each (symbol, &file->imports)
        if (fit_of_symbol(*symbol, name, word, &full_name) != NO_FIT)
            find_stubs_of(file->image, *symbol, stubs);
    stubs->len = dfp_guard_end() ? stubs->len : 0;
    dfp_buffer_free(&full_name);
    dfp_arena_free(&arena);
}
