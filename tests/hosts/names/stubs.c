/* Spends its time in a PLT stub and in the vDSO. */
#include "spin.h"

#include <stdlib.h>
#include <time.h>

static OWN_FRAME void through_plt(void)
{
    for (long i = 0; i < SPIN_TURNS; i++)
        USE(labs(i));
}

static OWN_FRAME void in_vdso(void)
{
    for (long i = 0; i < SPIN_TURNS; i++)
        time(NULL);
}

OWN_FRAME int main(void)
{
    through_plt();
    in_vdso();
    return 0;
}
