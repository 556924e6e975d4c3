/* Registers and stack bytes to frames. A stack is built only from what was captured with its own sample and
 * from what the code proves. Nothing is remembered from other samples, and no caller is guessed. */
#pragma once

#include "symbols/space.h"
#include "unwind/snapshot.h"

struct dfp_unwinder;

struct dfp_unwinder *dfp_unwinder_open(struct dfp_binaries *binaries);
void dfp_unwinder_close(struct dfp_unwinder *unwinder);

/* Replaces *locations with the stack's location ids, leaf first; there is always a leaf. A caller's location
 * is its return address less one. */
enum dfp_unwind_end dfp_unwind(struct dfp_unwinder *unwinder, struct dfp_space *space,
                               const struct dfp_snapshot *snapshot, dfp_u32_array *locations);

/* The stack pointer in each frame of the last stack, leaf first. Frame i owns the bytes from [i] up to
 * [i + 1], which is how an interpreter's own record of a call is matched to the frame of its evaluator. The
 * list is shorter than the stack where that went on past the copied bytes. */
const dfp_u64_array *dfp_unwinder_stack_pointers(const struct dfp_unwinder *unwinder);

/* Location ids are dense, from 1, in order of first use, and shared by all spaces. Frames that no walk finds,
 * such as the kernel's and an interpreter's (dfp_binaries_interpreted), get their ids here. */
uint32_t dfp_unwinder_intern(struct dfp_unwinder *unwinder, struct dfp_location location);
struct dfp_location dfp_unwinder_location(const struct dfp_unwinder *unwinder, uint32_t id);
/* The highest id so far. */
uint32_t dfp_unwinder_locations(const struct dfp_unwinder *unwinder);
