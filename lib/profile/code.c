#include "profile/code.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/select.h"
#include "profile/short_names.h"

#include <string.h>

const char *dfp_function_name(const struct dfp_profile *profile, uint32_t function)
{
    return function ? dfp_text(profile, profile->functions.items[function].name) : DFP_NO_STACK_NAME;
}

const char *dfp_function_label(const struct dfp_profile *profile, uint32_t function)
{
    return function < profile->code.label_count ? profile->code.labels[function]
                                                : dfp_function_name(profile, function);
}

const char *dfp_module_label(const struct dfp_profile *profile, uint32_t module)
{
    const char *path = dfp_text(profile, profile->modules.items[module].path);
    return *path ? dfp_basename(path) : NULL;
}

void dfp_profile_shorten_names(struct dfp_profile *p)
{
    const char **names = dfp_alloc(p->functions.len, sizeof *names);

    for (uint32_t i = 0; i < p->functions.len; i++)
        names[i] = dfp_function_name(p, i);
    dfp_arena_free(&p->code.arena);
    p->code.labels = dfp_short_names(&p->code.arena, names, p->functions.len);
    p->code.label_count = p->functions.len;
    free(names);
}

bool dfp_name_is_one_of(const char *name, const char *words)
{
    /* Only the words that start as the name does are looked at. */
    for (const char *word = words; *name && (word = strchr(word, *name)); word++) {
        if (word > words && word[-1] != '|')
            continue;
        size_t len = (size_t)(strchrnul(word, '|') - word);
        bool prefix = len && word[len - 1] == '*';
        if (len && !strncmp(name, word, len - prefix) && (prefix || strchr("([@.", name[len])))
            return true;
    }
    return false;
}

const char *dfp_without_libc_prefix(const char *name)
{
    if (!strncmp(name, "__GI_", strlen("__GI_")))
        name += strlen("__GI_");
    name += strspn(name, "_");
    return strncmp(name, "libc_", strlen("libc_")) ? name : name + strlen("libc_");
}

/* ---- The guess ----
 *
 * The binary decides first, then the source file, and the name only where neither can. So a user's namespace
 * called `core`, or a specialisation of std::hash, is still the user's when there is debug data. */

/* The runtimes wherever they lie, and any shared library of the distribution's. An interpreter is a runtime
 * only where the profile has the frames of the code that it runs, since otherwise it is all that there is to
 * see. */
static bool is_system_binary(const char *path, bool runs_a_language)
{
    static const char RUNTIMES[] =
        "libc|libc-2*|libm|libm-2*|libmvec|libdl|librt|libpthread*|ld-linux*|ld-2*|ld-musl*|libgcc_s|"
        "libatomic|"
        "libstdc++|libc++*|libunwind*|libgomp*|libomp|libiomp5|libgfortran*|libstd-*|libasan|libtsan|"
        "libubsan|"
        "libjemalloc|libtcmalloc*|libmimalloc|libprofiler|libdfprof*|[vdso]|linux-vdso";
    const char *name = dfp_basename(path);

    return dfp_name_is_one_of(name, RUNTIMES) ||
           (runs_a_language && dfp_name_is_one_of(name, "python*|libpython*|node|libnode|java|libjvm")) ||
           (strstr(name, ".so") && dfp_name_is_one_of(path, "/usr/lib/*|/usr/lib64/*|/lib/*|/lib64/*"));
}

static bool is_system_source(const char *path)
{
    static const char FOLDERS[] =
        "/usr/include/*|/usr/local/include/*|/usr/lib/*|/usr/lib64/*|/usr/local/go/*|"
        "/rustc/*|/rust/deps/*|/cargo/registry/*|/usr/src/rustc-*|node:*";
    static const char *const parts[] = {
        "/include/c++/",      "/libstdc++-v3/",    "/libgcc/",       "/lib/gcc/",        "/lib/clang/",
        "/sysdeps/",          "/sysroot/usr/",     "/lib/rustlib/",  "library/std/src/", "library/core/src/",
        "library/alloc/src/", "/.cargo/registry/", "/node_modules/", "/lib/python3",     "<frozen "};

    for (size_t i = 0; i < DFP_COUNT(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return dfp_name_is_one_of(path, FOLDERS);
}

/* Rust's "<Type as Trait>::method" is the library's only when both are. A type with no path, such as a slice
 * or a parameter, is nobody's. */
static bool is_standard_impl(const char *name)
{
    static const char CRATES[] = "std::*|core::*|alloc::*|hashbrown::*";
    const char *type = name + strspn(name, "<&*[("), *trait = NULL;

    for (const char *as = type; (as = strstr(as, " as ")); as++)
        trait = as + strlen(" as ");
    if (dfp_name_is_one_of(type, "mut *|const *|dyn *"))
        type = strchr(type, ' ') + 1;
    bool has_path = type[strcspn(type, ":<> ")] == ':';
    return (!has_path || dfp_name_is_one_of(type, CRATES)) && (!trait || dfp_name_is_one_of(trait, CRATES));
}

/* The C library's part matters in a static program, where it has no binary of its own. */
static bool is_system_name(const char *name)
{
    static const char NAMES[] =
        "std::*|core::*|alloc::*|hashbrown::*|operator new*|operator "
        "delete*|__*|rust_begin_unwind|rust_panic*|"
        "_start|start_thread|clone|clone3|_IO_*|_dl_*|_int_*|_nl_*|_itoa*|_Unwind_*|_"
        "exit|pthread_*|futex_wait|"
        "malloc|malloc_consolidate|sysmalloc|unlink_chunk|calloc|realloc|free|cfree|"
        "memcpy|memmove|memset|memcmp|"
        "strlen|strcmp|qsort|qsort_r|msort_with_tmp|printf|fprintf|sprintf|snprintf|"
        "vfprintf|fwrite|fread|read|"
        "write|nanosleep|clock_nanosleep|clock_gettime|syscall|(root)|(program)|(idle)|(garbage collector)";

    return *name == '<' ? is_standard_impl(name) : dfp_name_is_one_of(name, NAMES);
}

static bool guess_own(const struct dfp_profile *p, uint32_t id, bool in_system_binary, bool in_system_source)
{
    const struct dfp_function *function = &p->functions.items[id];
    const char *name = dfp_function_label(p, id), *file = dfp_text(p, function->file);

    if (function->flags & DFP_FUNCTION_INTERPRETED)
        return !in_system_source;
    if (function->flags & (DFP_FUNCTION_SYNTHETIC | DFP_FUNCTION_KERNEL) || in_system_binary ||
        in_system_source || strstr(name, "@plt") || dfp_name_is_one_of(name, "runtime.*"))
        return false;
    /* Distributions and toolchains build their libraries with relative paths, so those prove nothing. */
    return *file == '/' || !is_system_name(name);
}

void dfp_profile_guess_own_code(struct dfp_profile *p)
{
    bool *system_binaries = dfp_alloc(p->modules.len, sizeof *system_binaries);
    enum {
        UNJUDGED,
        SYSTEM,
        OTHER
    } *sources = dfp_alloc((size_t)p->strings.entries.len + 1, sizeof *sources);
    bool runs_a_language = false;

    dfp_each_row (function, &p->functions)
        runs_a_language |= (function->flags & (DFP_FUNCTION_INTERPRETED | DFP_FUNCTION_JIT)) != 0;
    for (uint32_t i = 1; i < p->modules.len; i++)
        system_binaries[i] = is_system_binary(dfp_text(p, p->modules.items[i].path), runs_a_language);
    dfp_resize(&p->code.own, p->functions.len);
    for (uint32_t i = 1; i < p->functions.len; i++) {
        const struct dfp_function *function = &p->functions.items[i];
        if (sources[function->file] == UNJUDGED)
            sources[function->file] = is_system_source(dfp_text(p, function->file)) ? SYSTEM : OTHER;
        p->code.own.items[i] =
            guess_own(p, i, system_binaries[function->module], sources[function->file] == SYSTEM);
    }
    free(sources);
    free(system_binaries);
}

bool dfp_profile_mark_code(struct dfp_profile *p, const char *pattern, bool own)
{
    bool any = false;

    for (uint32_t i = 1; i < p->code.own.len; i++) {
        const struct dfp_function *function = &p->functions.items[i];
        if (function->flags & DFP_FUNCTION_SYNTHETIC)
            continue;
        if (dfp_name_matches(dfp_function_label(p, i), pattern) ||
            dfp_name_matches(dfp_text(p, function->file), pattern) ||
            dfp_name_matches(dfp_text(p, p->modules.items[function->module].path), pattern)) {
            p->code.own.items[i] = own;
            any = true;
        }
    }
    return any;
}
