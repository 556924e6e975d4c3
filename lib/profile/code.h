/* What is derived about each function: its short name, and whether it is the user's own code. Code that is
 * not the user's is the kernel's, a system library's, a standard header's or a language runtime's. */
#pragma once

#include "profile/profile.h"

/* Part of dfp_profile_finish. Shortening is repeated when the names change, as redaction changes them. */
void dfp_profile_shorten_names(struct dfp_profile *profile);
void dfp_profile_guess_own_code(struct dfp_profile *profile);

/* Corrects the guess for the functions whose short name, source file or binary matches the pattern, as
 * dfp_name_matches has it. False when there is none. */
bool dfp_profile_mark_code(struct dfp_profile *profile, const char *pattern, bool own);

/* Function 0 stands for samples that have no stack. */
const char *dfp_function_name(const struct dfp_profile *profile, uint32_t function);
/* The short name: "db::Table<…>::find". */
const char *dfp_function_label(const struct dfp_profile *profile, uint32_t function);
/* The file's name without its folder; NULL when the function is in none. */
const char *dfp_module_label(const struct dfp_profile *profile, uint32_t module);

/* Labels such as [truncated] are nobody's code. */
static inline bool dfp_is_own_code(const struct dfp_profile *profile, uint32_t function)
{
    return function < profile->code.own.len && profile->code.own.items[function];
}

/* Whether the name is in a list of words parted by '|'. A word that ends in '*' is a prefix; any other is a
 * whole name, with or without parameters or a suffix such as ".so.6". */
bool dfp_name_is_one_of(const char *name, const char *words);
/* The C library calls one function by many names, such as __GI___libc_malloc. */
const char *dfp_without_libc_prefix(const char *name);
