/* library_entry > HOT (static) > innermost (inlined). With -fno-toplevel-reorder they lie in this order. */
#include "spin.h"

#ifndef HOT
#define HOT library_hot
#endif

static OWN_FRAME void HOT(void);

OWN_FRAME void library_entry(void)
{
    HOT();
}

INLINED void innermost(void)
{
    SPIN(); /* the hot line */
}

static OWN_FRAME void HOT(void)
{
    __asm__ volatile("nop"); /* in DWARF 4, gcc can lose what is inlined at a unit's first byte */
    innermost();
}
