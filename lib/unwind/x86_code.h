/* What a few x86_64 instructions tell where CFI is missing or cannot be used. Call these inside a guard. */
#pragma once

#include "symbols/image.h"
#include "unwind/rule.h"

/* Whether this is where glibc's makecontext has a fiber's function return to. */
bool dfp_code_starts_fiber(const struct dfp_image *image, uint64_t address);
/* Whether a function starts here as V8 lays them out: aligned, after int3 instructions. */
bool dfp_code_follows_padding(const struct dfp_image *image, uint64_t address);
/* Whether this is `endbr64; xor %ebp,%ebp`, as a program starts. */
bool dfp_code_clears_rbp(const struct dfp_image *image, uint64_t address);

/* The rule for code without CFI, given the address of the next instruction to run. */
struct dfp_rule dfp_code_rule(const struct dfp_image *image, uint64_t next_instruction);

/* How far a function that keeps a frame pointer moves RSP once its registers are pushed, read from the
 * prologue between `start` and `address`. False when there is no such prologue. */
bool dfp_code_locals_size(const struct dfp_image *image, uint64_t start, uint64_t address, uint64_t *bytes);
/* Whether a function may move RSP by an amount known only at run time, for alloca or to align it. */
bool dfp_code_varies_frame(const struct dfp_image *image, uint64_t start, uint64_t end);
