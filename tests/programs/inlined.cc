// SPDX-License-Identifier: GPL-3.0-or-later
// Faults on pages beneath inlined and real calls, then prints that chain: each function with the
// line that it had reached, innermost first.
#include <cstdio>
#include <sys/mman.h>
#include <unistd.h>

#define INLINED inline __attribute__((always_inline))
#define SEPARATE __attribute__((noinline))
#define AT(level, name) (names[level] = (name), lines[level] = __LINE__)

enum {
    LEVELS = 7,
    PAGES = 20,
    PAGE_BYTES = 4096,
};

static const char *volatile names[LEVELS];
static volatile int lines[LEVELS];

namespace
{
INLINED void poke(volatile char *page)
{
    AT(0, "(anonymous namespace)::poke"), *page = 1;
}
} // namespace

namespace shop
{
struct Shelf {
    char *memory;

    INLINED void stock(int page) const
    {
        AT(1, "shop::Shelf::stock"), poke(memory + page * PAGE_BYTES);
    }
};

template <int Count> SEPARATE int fill(const Shelf &shelf)
{
    for (int page = 0; page < Count; page++)
        AT(2, "shop::fill<20>"), shelf.stock(page);
    return lines[0];
}

namespace back
{
static INLINED int deliver(const Shelf &shelf)
{
    return AT(3, "shop::back::deliver"), fill<PAGES>(shelf) + 1;
}
} // namespace back

SEPARATE int open(char *memory)
{
    // DWARF puts the code of this class within the entry of the function.
    struct Clerk {
        static SEPARATE int work(char *given)
        {
            return AT(4, "::Clerk::work"), back::deliver(Shelf{given}) + 1;
        }
    };
    return AT(5, "shop::open"), Clerk::work(memory) + 1;
}
} // namespace shop

int main()
{
    usleep(50000); // lets the recorder empty a small ring
    void *memory =
        mmap(nullptr, PAGES * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile int result = (AT(6, "main"), shop::open(static_cast<char *>(memory)));
    for (int level = 0; level < LEVELS; level++)
        printf("%d %s\n", lines[level], names[level]);
    return result == 0;
}
