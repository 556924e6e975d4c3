/* main > outer > middle (inlined) > library_entry, which is in library.c. */
#include "spin.h"

void library_entry(void);

INLINED void middle(void)
{
    library_entry(); /* the call into the library */
}

static OWN_FRAME void outer(void)
{
    middle();
}

OWN_FRAME int main(void)
{
    outer();
    return 0;
}
