// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults on known lines, in known numbers. A comment in capitals names a line.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

enum {
    PAGE = 4096
};

static volatile long sink;

KEEP static char *fresh(size_t pages)
{
    char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    return memory;
}

INLINE void poke(volatile char *at)
{
    *at = 7; // POKE
}

KEEP __attribute__((cold)) static void complain(void)
{
    sink++;
}

KEEP void fill(volatile char *often, volatile char *seldom, size_t pages)
{
    for (size_t i = 0; i < pages; i++) {
        often[i * PAGE] = 1; // OFTEN
        if (i % 4 == 0)
            poke(seldom + i * PAGE); // SELDOM
        if (i % 20 == 1) {
            complain();
            seldom[i * PAGE] = 2; // RARELY
        }
    }
}

KEEP void from_left(size_t pages)
{
    fill(fresh(pages), fresh(pages), pages);
    sink++;
}

KEEP void from_right(size_t pages)
{
    fill(fresh(pages), fresh(pages), pages);
    poke(fresh(1));
    sink--;
}

KEEP long branch(int depth)
{
    if (!depth) {
        *(volatile char *)fresh(1) = 1; // LEAF
        return sink;
    }
    long both = (sink = branch(depth - 1), sink = branch(depth - 1)); // RECURSE
    return both;
}

KEEP void copy(size_t pages)
{
    char *from = calloc(pages, PAGE);
    sink = *(uint8_t *)memcpy(fresh(pages), from, pages * PAGE + sink % 1); // COPY
    free(from);
}

int main(int argc, char **argv)
{
    size_t scale = argc > 1 ? atol(argv[1]) : 1;
    from_left(40 * scale);
    from_right(20 * scale);
    branch(argc > 0 ? 3 : 0);
    copy(4 * scale);
    return 0;
}
