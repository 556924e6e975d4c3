/* Two functions with the same code, of which one is called. */
#include "spin.h"

OWN_FRAME void never_called(void)
{
    SPIN();
}

OWN_FRAME void called(void)
{
    SPIN();
}

OWN_FRAME int main(void)
{
    called();
    return 0;
}
