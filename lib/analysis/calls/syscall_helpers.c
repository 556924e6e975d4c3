#include "analysis/calls/syscall_helpers.h"

#include "profile/code.h"

bool dfp_is_syscall_helper(const struct dfp_profile *p, uint32_t stack)
{
    const struct dfp_function *function = dfp_stack_function(p, stack);
    const char *binary = dfp_module_label(p, function->module);

    if (function->flags & DFP_FUNCTION_UNRESOLVED)
        return binary && dfp_name_is_one_of(binary, "libc|libc-2*|libpthread*") &&
               dfp_stack_function(p, p->stacks.items[stack].parent)->module == function->module;
    return dfp_name_is_one_of(dfp_without_libc_prefix(dfp_text(p, function->name)),
                              "syscall_cancel*|internal_syscall_cancel");
}
