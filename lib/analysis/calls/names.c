#include "analysis/calls/names.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { PATH_NAMES_SHOWN = 8 };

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

const char *dfp_path_text(struct dfp_arena *arena, const struct dfp_profile *profile, uint32_t path)
{
    dfp_u32_array names = {0};

    dfp_path_names(profile, path, &names);
    const char *text = dfp_arena_adopt(arena, dfp_join_path(&profile->strings, &names));
    dfp_array_free(&names);
    return text;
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
    const char *name = dfp_without_libc_prefix(dfp_function_name(profile, function));

    for (int kind = DFP_OVERHEAD_NONE + 1; kind < DFP_OVERHEAD_COUNT; kind++)
        if (dfp_name_is_one_of(name, names[kind]))
            return (enum dfp_overhead)kind;
    return DFP_OVERHEAD_NONE;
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
