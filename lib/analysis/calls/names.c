#include "analysis/calls/names.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { PATH_NAMES_SHOWN = 8 };

const char *dfp_function_name(const struct dfp_profile *profile, uint32_t function)
{
    return function ? dfp_text(profile, profile->functions.items[function].name) : DFP_NO_STACK_NAME;
}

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

json_t *dfp_shortened(const char *name)
{
    const char *call = strchr(name, '(');
    bool native = strstr(name, "::") || (call && call > name && call[-1] != ' ' && call[-1] != '.');
    struct dfp_buffer out = {0};

    if (native && *name != '[' && shorten(&out, name))
        name = dfp_buffer_text(&out);
    else if (has_package_path(name))
        name = dfp_basename(name);
    json_t *value = json_string_nocheck(name);
    dfp_buffer_free(&out);
    return value;
}

json_t *dfp_short_name(const struct dfp_profile *profile, uint32_t function)
{
    return dfp_shortened(dfp_function_name(profile, function));
}

json_t *dfp_name_json(const struct dfp_profile *profile, uint32_t function, bool full)
{
    return full ? json_string(dfp_function_name(profile, function)) : dfp_short_name(profile, function);
}

json_t *dfp_module_name(const struct dfp_profile *profile, uint32_t module)
{
    const char *path = dfp_text(profile, profile->modules.items[module].path);
    return *path ? json_string_nocheck(dfp_basename(path)) : json_null();
}

char *dfp_join_path(const struct dfp_interner *strings, const dfp_u32_array *names)
{
    struct dfp_buffer text = {0};

    for (uint32_t i = 0; i < names->len; i++) {
        if (i == 1 && names->len > PATH_NAMES_SHOWN) {
            dfp_buffer_printf(&text, "/…");
            i = names->len - PATH_NAMES_SHOWN + 2;
        }
        dfp_buffer_printf(&text, "%s%s", i ? "/" : "", dfp_interned(strings, names->items[i]).text);
    }
    return (char *)dfp_buffer_text(&text);
}

json_t *dfp_path_name(const struct dfp_profile *profile, uint32_t path)
{
    dfp_u32_array names = {0};

    dfp_path_names(profile, path, &names);
    char *text = dfp_join_path(&profile->strings, &names);
    json_t *value = json_string_nocheck(text);
    free(text);
    dfp_array_free(&names);
    return value;
}

/* `words` are parted by '|'. One that ends in '*' is a prefix; any other is a name, with or without
 * parameters. */
static bool is_one_of(const char *name, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == '|')) {
        len = strcspn(words, "|");
        bool prefix = words[len - 1] == '*';
        if (*name == *words && !strncmp(name, words, len - prefix) && (prefix || strchr("([@.", name[len])))
            return true;
    }
    return false;
}

/* The C library calls one function by many names. */
static const char *without_libc_prefix(const char *name)
{
    if (!strncmp(name, "__GI_", strlen("__GI_")))
        name += strlen("__GI_");
    name += strspn(name, "_");
    return strncmp(name, "libc_", strlen("libc_")) ? name : name + strlen("libc_");
}

enum dfp_overhead dfp_overhead_of(const struct dfp_profile *profile, uint32_t function)
{
    static const char *const names[DFP_OVERHEAD_COUNT] = {
        [DFP_OVERHEAD_ALLOCATOR] =
            "malloc|calloc|realloc|free|cfree|memalign|posix_memalign|aligned_alloc|int_malloc|int_free|"
            "int_realloc|operator new|operator delete|tc_malloc|tc_free|tcmalloc::*|je_malloc|je_free|"
            "mi_malloc|mi_free|rust_alloc|rust_dealloc|rust_realloc|runtime.mallocgc|runtime.gcBgMarkWorker",
        [DFP_OVERHEAD_LOCKS] =
            "pthread_mutex_*|pthread_spin_*|pthread_rwlock_*|lll_lock_*|mtx_lock|mtx_unlock|std::mutex::*|"
            "absl::Mutex::*|parking_lot::*|std::sync::mutex::*|sync.(*Mutex).*|sync.(*RWMutex).*",
        [DFP_OVERHEAD_LOGGING] =
            "syslog|vsyslog|syslog_chk|sd_journal_print|sd_journal_send|g_log|g_logv|spdlog::*|log4cxx::*|"
            "log4cplus::*|boost::log::*|google::LogMessage::*|absl::log_internal::*|log::__private_api*|"
            "env_logger::*|log.(*Logger).*|log/slog.*|log_debug|log_info|log_warn|log_warning|log_error|"
            "log_message|log_write|log_printf",
        [DFP_OVERHEAD_EXCEPTIONS] = "cxa_throw|cxa_rethrow|cxa_allocate_exception|cxa_begin_catch|"
                                    "cxa_end_catch|Unwind_RaiseException|Unwind_Resume|gxx_personality_v0",
    };
    const char *name = without_libc_prefix(dfp_function_name(profile, function));

    for (int kind = DFP_OVERHEAD_NONE + 1; kind < DFP_OVERHEAD_COUNT; kind++)
        if (is_one_of(name, names[kind]))
            return (enum dfp_overhead)kind;
    return DFP_OVERHEAD_NONE;
}

bool dfp_is_system_function(const struct dfp_profile *profile, uint32_t function)
{
    const struct dfp_function *row = &profile->functions.items[function];
    const char *module = dfp_basename(dfp_text(profile, profile->modules.items[row->module].path));

    return !function || row->flags & (DFP_FUNCTION_SYNTHETIC | DFP_FUNCTION_KERNEL) ||
           is_one_of(module, "libc|libc-2*|libm|libpthread*|libstdc++|libc++*|libgcc_s|ld-linux*|[vdso]") ||
           is_one_of(dfp_text(profile, row->name), "std::*|__*|void std::*|core::*|alloc::*|runtime.*") ||
           !strncmp(dfp_text(profile, row->file), "/usr/include/", strlen("/usr/include/"));
}

bool dfp_is_failure(const char *result)
{
    static const char *const words[] = {"error", "fail",  "timeout",  "timed out",
                                        "abort", "panic", "exception"};

    for (size_t i = 0; i < DFP_COUNT(words); i++)
        if (strcasestr(result, words[i]))
            return strncasecmp(result, "no", 2) != 0; /* "no error" */
    return false;
}
