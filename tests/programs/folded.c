// SPDX-License-Identifier: GPL-3.0-or-later
// Functions with equal code, each with its own caller. Apples fault on 10 pages, pears on 20, and
// either, which is a call through a pointer, on 30. A function with three names faults on 40.
#include <sys/mman.h>

#ifdef LINKAGE // gcc does not fold a function whose address is taken
#define POINTED_TO 0
#else
#define LINKAGE
#define POINTED_TO pack_pears
#endif
#define SEPARATE __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define TOUCH(pages, count)           \
    for (int i = 0; i < (count); i++) \
    (pages)[i * 4096] = 1

volatile int sold[4], ten = 10;

static SEPARATE char *new_pages(void)
{
    return (char *)mmap(0, 40 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

#define FRUIT(name)                                           \
    INLINED void wash_##name(volatile char *pages, int count) \
    {                                                         \
        TOUCH(pages, count);                                  \
    }                                                         \
    LINKAGE SEPARATE void pack_##name(char *pages, int count) \
    {                                                         \
        wash_##name(pages, count);                            \
    }

FRUIT(apples)
FRUIT(pears)

SEPARATE void weigh(volatile char *pages, int count)
{
    TOUCH(pages, count) + sold[0];
}
#ifndef __cplusplus
void __shop_weigh(volatile char *pages, int count) __attribute__((alias("weigh")));
void old_scales(volatile char *pages, int count) __attribute__((weak, alias("weigh")));
#endif

SEPARATE void sell_apples(void)
{
    pack_apples(new_pages(), ten);
    sold[0]++;
}

SEPARATE void sell_pears(void)
{
    pack_pears(new_pages(), 2 * ten);
    sold[1]++;
}

SEPARATE void sell_either(void)
{
    void (*volatile pack)(char *, int) = POINTED_TO;
    if (pack)
        pack(new_pages(), 3 * ten);
    sold[2]++;
}

int main(void)
{
    sell_apples();
    sell_pears();
    sell_either();
    weigh(new_pages(), 4 * ten);
    return 0;
}
