// Computes in functions whose symbols are of each kind that needs demangling.
#include "spin.h"

#define HOT_SYMBOL(function, symbol)                                                                         \
    void function() __asm__(symbol);                                                                         \
    OWN_FRAME void function()                                                                                \
    {                                                                                                        \
        SPIN();                                                                                              \
    }

HOT_SYMBOL(rust_v0, "_RNvMNtCs1234_5shelf5indexNtB2_5Index6lookup")
HOT_SYMBOL(rust_legacy, "_ZN5shelf5index14Table$LT$K$GT$6insert17h0123456789abcdefE")
HOT_SYMBOL(malformed, "_ZN5shelf99broken")

namespace
{
OWN_FRAME void hidden(int)
{
    SPIN();
}
} // namespace

#define JOIN(a, b) a##b
#define TWICE(name) JOIN(name, name)
#define LONG_NAME TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(verylongname))))))))

namespace shelf
{
template <typename T> OWN_FRAME void LONG_NAME(T)
{
    SPIN();
}
} // namespace shelf

OWN_FRAME int main()
{
    rust_v0();
    rust_legacy();
    malformed();
    hidden(1);
    shelf::LONG_NAME('x');
}
