#include "probes/exits.h"

#include "base/memory.h"
#include "probes/x86_64_instructions.h"
#include "symbols/guard.h"
#include "symbols/x86_calls.h"

enum { FUNCTION_LIMIT = 32, CALL_OPCODE = 0xe8, CALL_BYTES = 5 };

static void add_once(dfp_u64_array *addresses, uint64_t address)
{
    dfp_each (known, addresses)
        if (*known == address)
            return;
    dfp_push(addresses, address);
}

static struct dfp_instruction decode_at(const struct dfp_code_file *file, uint64_t address, uint64_t end)
{
    struct dfp_cursor code = dfp_image_at(file->image, address);

    return code.bad
               ? (struct dfp_instruction){0}
               : dfp_decode_instruction(code.data + code.pos, DFP_MIN(code.len - code.pos, end - address));
}

/* Compilers keep data out of x86_64 code, so a function decodes from its start exactly to its end. */
static bool scan_function(const struct dfp_code_file *file, uint64_t start, dfp_u64_array *functions,
                          struct dfp_returns *returns)
{
    struct dfp_instruction last = {0}, next;
    struct dfp_fde bounds, other;

    if (!dfp_code_file_function_at(file, start, &bounds))
        return false;
    for (uint64_t at = bounds.start; at < bounds.end; at += next.len, last = next) {
        next = decode_at(file, at, bounds.end);
        uint64_t target = at + next.len + (uint64_t)next.distance;
        if (!next.len || (next.flow == DFP_FLOW_INDIRECT_JUMP && last.flow != DFP_FLOW_ADD))
            return false;
        if (next.flow == DFP_FLOW_RETURN)
            add_once(&returns->addresses, at);
        returns->loops_to_entry |= next.flow == DFP_FLOW_JUMP && target == functions->items[0];
        if (next.flow != DFP_FLOW_JUMP || (target >= bounds.start && target < bounds.end))
            continue;
        if (!dfp_code_file_function_at(file, target, &other))
            return false;
        add_once(functions, other.start);
    }
    return true;
}

struct dfp_returns dfp_find_returns(const struct dfp_code_file *file, uint64_t entry)
{
    struct dfp_returns returns = {.are_all = true};
    dfp_u64_array functions = {0};

    dfp_push(&functions, entry);
    dfp_guard_begin();
    for (uint32_t i = 0; i < functions.len && returns.are_all; i++)
        returns.are_all = i < FUNCTION_LIMIT && scan_function(file, functions.items[i], &functions, &returns);
    returns.are_all &= dfp_guard_end();
    dfp_array_free(&functions);
    return returns;
}

bool dfp_starts_instruction(const struct dfp_code_file *file, uint64_t address)
{
    struct dfp_fde bounds = {0};

    dfp_guard_begin();
    uint64_t at = dfp_code_file_function_at(file, address, &bounds) ? bounds.start : UINT64_MAX;
    for (uint32_t len = 1; at < address && len; at += len)
        len = decode_at(file, at, bounds.end).len;
    return dfp_guard_end() && at == address;
}

uint64_t dfp_callee_before(const struct dfp_code_file *file, uint64_t site)
{
    if (!dfp_starts_instruction(file, site - CALL_BYTES))
        return 0;
    dfp_guard_begin();
    struct dfp_instruction call = decode_at(file, site - CALL_BYTES, site);
    uint64_t callee = call.flow == DFP_FLOW_CALL ? site + (uint64_t)call.distance : 0;
    callee =
        callee && dfp_plt_find(file->image, callee, &(struct dfp_plt_stub){0}) ? DFP_LINKED_CALLEE : callee;
    return dfp_guard_end() ? callee : 0;
}

static void scan_for_calls(const struct dfp_code_file *file, const GElf_Phdr *segment, struct dfp_fde callee,
                           uint32_t limit, dfp_u64_array *sites)
{
    struct dfp_cursor in = dfp_image_at(file->image, segment->p_vaddr);

    if (in.bad || in.len - in.pos < CALL_BYTES)
        return;
    const uint8_t *code = in.data + in.pos, *past = in.data + in.len - (CALL_BYTES - 1);
    for (const uint8_t *at = code; sites->len < limit && (at = memchr(at, CALL_OPCODE, (size_t)(past - at)));
         at++) {
        int32_t distance;
        memcpy(&distance, at + 1, sizeof distance);
        uint64_t site = segment->p_vaddr + (uint64_t)(at - code) + CALL_BYTES;
        if (site + (uint64_t)distance == callee.start && (site <= callee.start || site > callee.end) &&
            dfp_starts_instruction(file, site))
            add_once(sites, site);
    }
}

void dfp_find_return_sites(const struct dfp_code_file *file, uint64_t entry, uint32_t limit,
                           dfp_u64_array *sites)
{
    struct dfp_fde callee = {.end = entry};
    uint32_t before = sites->len;

    dfp_guard_begin();
    dfp_code_file_function_at(file, entry, &callee);
    callee.start = entry;
    dfp_each (segment, &file->image->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            scan_for_calls(file, segment, callee, limit, sites);
    sites->len = dfp_guard_end() ? sites->len : before;
}
