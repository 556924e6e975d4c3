/* Binaries, functions, frames and stacks. A column added to one of sqlprof's tables takes a name that the
 * tables joined to it do not have, or its users' unqualified names would become ambiguous. */
#include "sql/table.h"

static void fill_modules(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    static const char *const states[] = {[DFP_SYMBOLS_DEBUG] = "debug",
                                         [DFP_SYMBOLS_TABLE] = "table",
                                         [DFP_SYMBOLS_EXPORTED] = "exported",
                                         [DFP_SYMBOLS_MISSING] = "missing",
                                         [DFP_SYMBOLS_MISMATCH] = "mismatch"};

    for (uint32_t i = 1; i < p->modules.len; i++) {
        const struct dfp_module *module = &p->modules.items[i];
        DFP_SQL_ROW(out, sql_id(out, i), sql_text(p, module->path), sql_text(p, module->build_id),
                    sql_string(states[module->symbols]));
    }
}

const struct dfp_sql_table dfp_sql_modules = {
    "modules", "module_id BIGINT, path TEXT, build_id TEXT, symbols TEXT", "module_id", fill_modules};

static void fill_functions(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (uint32_t i = 1; i < p->functions.len; i++) {
        const struct dfp_function *function = &p->functions.items[i];
        DFP_SQL_ROW(out, sql_id(out, i), sql_name(p, function->name), sql_text(p, function->file),
                    sql_nonzero(function->line), sql_text(p, function->symbol), sql_id(out, function->module),
                    sql_boolean(function->flags & DFP_FUNCTION_UNRESOLVED));
    }
}

const struct dfp_sql_table dfp_sql_functions = {
    "functions",
    "function_id BIGINT, name TEXT, file TEXT, start_line BIGINT, symbol TEXT, module_id BIGINT, "
    "unresolved BOOLEAN",
    "function_id", fill_functions};

static void fill_frames(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    bool inlining_known = !p->goroutine_transitions.len; /* a Go trace does not say */

    for (uint32_t i = 1; i < p->frames.len; i++) {
        const struct dfp_frame *frame = &p->frames.items[i];
        DFP_SQL_ROW(out, sql_id(out, i), sql_if(frame->address, sql_unsigned(frame->address)),
                    sql_id(out, frame->function), sql_nonzero(frame->line),
                    sql_if(inlining_known, sql_boolean(frame->flags & DFP_FRAME_INLINED)),
                    sql_text(p, frame->file ? frame->file : p->functions.items[frame->function].file),
                    sql_boolean(frame->flags & DFP_FRAME_RESTORED));
    }
}

const struct dfp_sql_table dfp_sql_frames = {
    "frames",
    "frame_id BIGINT, address UBIGINT, function_id BIGINT, line BIGINT, inlined BOOLEAN, line_file TEXT, "
    "restored BOOLEAN",
    "frame_id", fill_frames};

static void fill_stack_frames(struct dfp_sql_rows *out, const struct dfp_profile *p)
{
    for (uint32_t stack = 1; stack < p->stacks.len; stack++) {
        int64_t position = 0;
        if (!out->source->stack_numbers[stack])
            continue;
        for (uint32_t node = stack; node; node = p->stacks.items[node].parent, position++)
            DFP_SQL_ROW(out, sql_stack_id(out, stack), sql_id(out, p->stacks.items[node].frame),
                        sql_integer(position));
    }
}

const struct dfp_sql_table dfp_sql_stack_frames = {"stack_frames",
                                                   "stack_id BIGINT, frame_id BIGINT, position BIGINT",
                                                   "stack_id, position", fill_stack_frames};
