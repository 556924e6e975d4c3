/* Makes rules from the binaries' call frame information. This is the slow path, taken once an address. */
#pragma once

#include "symbols/binary.h"
#include "symbols/fde.h"
#include "unwind/rule.h"

struct dfp_cfi;

struct dfp_cfi *dfp_cfi_open(struct dfp_binaries *binaries);
void dfp_cfi_close(struct dfp_cfi *cfi);

/* `in_call` says that the location is a return address less one. */
struct dfp_rule dfp_cfi_rule(struct dfp_cfi *cfi, struct dfp_location location, bool in_call);
const struct dfp_general_rule *dfp_cfi_general(const struct dfp_cfi *cfi, const struct dfp_rule *rule);
/* The function around a location, from .eh_frame. Call it inside a guard. */
bool dfp_cfi_function(struct dfp_cfi *cfi, struct dfp_location location, struct dfp_fde *fde);
/* Whether other binaries can call a function by this name. Call it inside a guard. */
bool dfp_cfi_exports(struct dfp_cfi *cfi, struct dfp_location function, const char *name);
