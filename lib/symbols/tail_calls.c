#include "symbols/tail_calls.h"

#include "symbols/guard.h"
#include "symbols/symtab.h"
#include "symbols/x86_calls.h"

/* A search that would go further proves nothing. That also ends one that goes round in a circle. */
enum { MAX_CHAIN = 8, MAX_VISITS = 64 };

struct link {
    struct dfp_code_address at; /* the jump; or the function's entry, when it has several that would do */
    bool exact;
};

struct chain {
    struct link links[MAX_CHAIN];
    unsigned len;
};

struct search {
    struct dfp_code_address running;
    uint64_t running_entry;
    unsigned visits;
};

enum target { ARRIVES, GOES_ON, LEAVES /* to a binary that is not at hand */ };
enum verdict { CANNOT_REACH, REACHES, UNPROVED };

/* Follows a PLT stub to the function that it imports, and tells whether that is the one that is running. */
static enum target resolve(const struct search *search, struct dfp_code_address *target)
{
    const struct dfp_image *image = dfp_catalog_image(target->catalog);
    struct dfp_plt_stub stub;
    bool chosen_at_run_time;

    if (dfp_is_thunk(image, target->address) && dfp_plt_find(image, target->address, &stub)) {
        struct dfp_code_address import = search->running;
        if (!stub.symbol)
            return LEAVES;
        if (!dfp_find_export(dfp_catalog_image(import.catalog), stub.symbol, &import.address,
                             &chosen_at_run_time)) {
            import = *target;
            if (!dfp_find_export(image, stub.symbol, &import.address, &chosen_at_run_time) ||
                chosen_at_run_time)
                return LEAVES;
        }
        if (chosen_at_run_time) /* as memcpy is; the variant that is running has a name of its own */
            return ARRIVES;
        *target = import;
    }
    return target->catalog == search->running.catalog &&
                   dfp_catalog_entry(target->catalog, target->address) == search->running_entry
               ? ARRIVES
               : GOES_ON;
}

static enum verdict explore(struct search *search, struct dfp_code_address function, struct chain *chain);

/* Whether one jump leads to the running function. The functions on the way are appended to the chain. */
static enum verdict follow(struct search *search, struct dfp_code_address function,
                           const struct dfp_tail_call *call, struct chain *chain, bool *leaves)
{
    struct dfp_code_address target = function;

    if (!dfp_jump_target(dfp_catalog_image(function.catalog), call->address, call->is_end, &target.address))
        return UNPROVED;
    enum target kind = resolve(search, &target);
    *leaves |= kind == LEAVES;
    return kind == ARRIVES ? REACHES : kind == LEAVES ? CANNOT_REACH : explore(search, target, chain);
}

static bool same_functions(const struct chain *a, const struct chain *b, unsigned from)
{
    for (unsigned i = from; a->len == b->len && i < a->len; i++)
        if (a->links[i].at.catalog != b->links[i].at.catalog ||
            a->links[i].at.address != b->links[i].at.address)
            return false;
    return a->len == b->len;
}

/* With REACHES, appends the function and those after it to the chain. */
static enum verdict explore(struct search *search, struct dfp_code_address function, struct chain *chain)
{
    dfp_tail_call_array calls = {0};
    const unsigned own = chain->len;
    struct chain found = {0};
    bool leaves = false;
    bool proved = own < MAX_CHAIN && search->visits++ < MAX_VISITS &&
                  dfp_catalog_tail_calls(function.catalog, function.address, &calls);

    for (uint32_t i = 0; proved && i < calls.len; i++) {
        struct chain trial = *chain;
        trial.links[trial.len] = (struct link){function, true};
        trial.links[trial.len++].at.address = calls.items[i].address - calls.items[i].is_end;
        enum verdict verdict = follow(search, function, &calls.items[i], &trial, &leaves);
        proved = verdict == CANNOT_REACH ||
                 (verdict == REACHES && (!found.len || same_functions(&found, &trial, own + 1)));
        if (verdict == REACHES && found.len)
            found.links[own] = (struct link){function, false};
        else if (verdict == REACHES)
            found = trial;
    }
    dfp_array_free(&calls);
    /* Another binary might jump back. That leaves this function certain, but none after it. */
    if (!proved || (leaves && found.len != own + 1))
        return UNPROVED;
    if (!found.len)
        return CANNOT_REACH;
    if (leaves)
        found.links[own] = (struct link){function, false};
    *chain = found;
    return REACHES;
}

void dfp_restore_tail_calls(struct dfp_code_address called, struct dfp_code_address running,
                            dfp_u32_array *frames)
{
    struct search search = {.running = running};
    struct chain chain = {0};

    if (dfp_catalog_status(called.catalog) != DFP_SYMBOLS_DEBUG &&
        dfp_catalog_status(running.catalog) != DFP_SYMBOLS_DEBUG)
        return;
    dfp_guard_begin();
    search.running_entry = dfp_catalog_entry(running.catalog, running.address);
    bool proved = resolve(&search, &called) == GOES_ON && explore(&search, called, &chain) == REACHES;
    if (!dfp_guard_end() || !proved)
        return;
    for (unsigned i = 0; i < chain.len; i++) {
        struct dfp_code_address at = chain.links[i].at,
                                next = i + 1 < chain.len ? chain.links[i + 1].at : running;
        /* A function may jump to a part of itself that the compiler split off. */
        if (dfp_catalog_function(at.catalog, at.module, at.address) !=
            dfp_catalog_function(next.catalog, next.module, next.address))
            dfp_catalog_frames(at.catalog, at.module, at.address,
                               chain.links[i].exact ? DFP_AS_RESTORED : DFP_AS_RESTORED_FUNCTION, frames);
    }
}
