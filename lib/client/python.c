#include "client/python.h"

#include "client/stack_copy.h"
#include "client/x86_64.h"
#include "wire/python.h"

/* The loader finds these if the interpreter came before this library or with it, and else leaves them NULL.
 * The functions only read a variable. */
// NOLINTBEGIN(bugprone-reserved-identifier)
#define IF_PRESENT __attribute__((weak, visibility("default")))
extern const unsigned long Py_Version IF_PRESENT;
extern const char PyCode_Type[] IF_PRESENT;
void *PyGILState_GetThisThreadState(void) IF_PRESENT;
int Py_IsFinalizing(void) IF_PRESENT, _Py_IsFinalizing(void) IF_PRESENT;
void Py_NewRef(void) IF_PRESENT;
void _Py_DecRefShared(void)
    IF_PRESENT; /* only in a free-threaded build, whose objects are laid out differently */

static bool is_finalizing(void)
{
    return Py_IsFinalizing ? Py_IsFinalizing() : _Py_IsFinalizing();
}

static const struct dfp_python_layout *own_layout(void)
{
    if (!PyGILState_GetThisThreadState || !PyCode_Type || !Py_NewRef || _Py_DecRefShared ||
        !(Py_IsFinalizing || _Py_IsFinalizing))
        return NULL;
    return dfp_python_layout(&Py_Version ? Py_Version : DFP_PYTHON_3_10);
}
// NOLINTEND(bugprone-reserved-identifier)

enum { KNOWN_PAGES = 64 };

struct own_memory {
    struct dfp_python_memory memory;
    uint64_t readable[KNOWN_PAGES]; /* the numbers of pages that this sample has found so, plus one */
};

static bool is_readable(struct own_memory *own, uint64_t page)
{
    uint64_t *known = &own->readable[page % KNOWN_PAGES];

    if (*known != page + 1 && dfp_page_is_readable(page * DFP_PAGE_BYTES))
        *known = page + 1;
    return *known == page + 1;
}

/* What a thread's frames refer to is freed by no other thread, until the interpreter shuts down. */
static bool read_own(struct dfp_python_memory *memory, void *to, uint64_t address, size_t len)
{
    if (!len)
        return true;
    if (address + len < address || !is_readable((struct own_memory *)memory, address / DFP_PAGE_BYTES) ||
        !is_readable((struct own_memory *)memory, (address + len - 1) / DFP_PAGE_BYTES) || is_finalizing())
        return false;
    dfp_copy_unchecked(to, address, len);
    return true;
}

_Static_assert((int)DFP_PYTHON_TEXT_LIMIT <= (int)DFP_PAGE_BYTES,
               "the longest read touches two pages at most");

bool dfp_has_python(void)
{
    return own_layout();
}

size_t dfp_copy_python_frames(uint8_t *out, size_t room)
{
    struct own_memory own = {.memory = {own_layout(), (uintptr_t)PyCode_Type, read_own}};
    void *thread_state = own.memory.layout && !is_finalizing() ? PyGILState_GetThisThreadState() : NULL;

    return thread_state ? dfp_python_read_frames(&own.memory, (uintptr_t)thread_state, out, room) : 0;
}
