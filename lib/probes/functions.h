/* Finds functions by their names as people write them: `parse`, `http::Parser::parse`, `parse(char const*)`,
 * `<Server as Service>::call` or `Server::call`, the linker's symbol, or an address such as 0x4a10. */
#pragma once

#include "base/buffer.h"
#include "probes/code_file.h"

struct dfp_function_match {
    struct dfp_function_symbol symbol;
    const char *name; /* in full */
    bool is_clone;    /* a copy that the compiler has specialised, whose arguments may be anywhere */
};

struct dfp_function_matches {
    DFP_ARRAY(struct dfp_function_match) entries; /* each at its own address */
    bool ambiguous;                               /* they are not all one function */
    bool has_inlined_head; /* the compiler has split it, and may have put its first part into callers */
};

/* Those that the name fits best, in the arena. */
struct dfp_function_matches dfp_match_functions(struct dfp_arena *arena, struct dfp_code_file *file,
                                                const char *name);
/* Appends the stubs through which the file calls a function of that name in another file. */
void dfp_find_import_stubs(struct dfp_code_file *file, const char *name, dfp_u64_array *stubs);
/* Whether a full name is one that `written` could mean. */
bool dfp_function_name_fits(const char *full_name, const char *written);
/* Replaces *name with a full name less its parameters and template arguments. */
void dfp_function_short_name(const char *full_name, struct dfp_buffer *name);
/* False for the parts that a compiler moves out of a function, which calls do not enter. */
bool dfp_is_function_entry(const char *symbol);
