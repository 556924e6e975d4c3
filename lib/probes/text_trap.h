/* How text is read without privilege. A breakpoint makes the kernel copy registers and stack, but no other
 * memory. So in a launched program the breakpoint also raises SIGTRAP, and the handler in libdfprof-trap.so
 * points the stack pointer at the text and runs into a second breakpoint, the courier. The kernel then copies
 * the text as if it were the stack. A bad pointer gives an empty copy, and never a fault.
 *
 * The first breakpoint's sig_data says where the pointers are, with one request in each half. At the courier,
 * the first two argument registers hold that request and the stack pointer of the first hit. */
#pragma once

#include <stdint.h>

#define DFP_TRAP_LIBRARY "libdfprof-trap.so"
#define DFP_COURIER_SYMBOL "dfprof_text_courier"

enum { DFP_TRAP_REQUESTS = 2 };

/* A request: a register by DWARF's number, and whether the pointer is in it or so far from it on the stack.
 */
enum {
    DFP_TRAP_VALID = 1 << 5,
    DFP_TRAP_ON_STACK = 1 << 4,
    DFP_TRAP_REGISTER_MASK = 15,
    DFP_TRAP_OFFSET_SHIFT = 16
};
