// Every form of new and delete. Each site allocates 17 MB and keeps 1 MB. It is a program, or a library.
#include <cstdlib>
#include <initializer_list>
#include <new>

// Clang declares the sized forms only when it is asked to.
void operator delete(void *block, std::size_t bytes) noexcept;
void operator delete[](void *block, std::size_t bytes) noexcept;
void operator delete(void *block, std::size_t bytes, std::align_val_t alignment) noexcept;
void operator delete[](void *block, std::size_t bytes, std::align_val_t alignment) noexcept;

namespace
{

constexpr std::size_t MB = 1 << 20, SMALL = 1024;
constexpr std::align_val_t LINE{64};

void *escape(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

} // namespace

#define SITE(name, allocation, release)                                                                      \
    extern "C" __attribute__((noipa)) void name()                                                            \
    {                                                                                                        \
        for (std::size_t i = 0; i <= 16 * MB / SMALL; i++) {                                                 \
            std::size_t bytes = i ? SMALL : MB;                                                              \
            void *block = escape(allocation);                                                                \
            if (i)                                                                                           \
                release;                                                                                     \
        }                                                                                                    \
    }

SITE(plain, operator new(bytes), operator delete(block))
SITE(sized, operator new(bytes), operator delete(block, bytes))
SITE(quiet, operator new(bytes, std::nothrow), operator delete(block, std::nothrow))
SITE(array, operator new[](bytes), operator delete[](block))
SITE(sized_array, operator new[](bytes, std::nothrow), operator delete[](block, bytes))
SITE(aligned, operator new(bytes, LINE), operator delete(block, LINE))
SITE(sized_aligned, operator new(bytes, LINE, std::nothrow), operator delete(block, bytes, LINE))
SITE(aligned_array, operator new[](bytes, LINE), operator delete[](block, bytes, LINE))
SITE(quiet_aligned_array, operator new[](bytes, LINE, std::nothrow),
                          operator delete[](block, LINE, std::nothrow))

extern "C" void play()
{
    try {
        escape(operator new (std::size_t{1} << 62));
        std::abort();
    } catch (const std::bad_alloc &) {
        for (auto site : {plain, sized, quiet, array, sized_array, aligned, sized_aligned, aligned_array,
                          quiet_aligned_array})
            site();
    }
}

// The other unaligned forms must come to it.
#ifdef OWN_DELETE
static int deletes;

void operator delete(void *block) noexcept
{
    deletes++;
    std::free(block);
}
#else
static const int deletes = 5 * 16 * 1024;
#endif

int main()
{
    play();
    return deletes != 5 * 16 * 1024;
}
