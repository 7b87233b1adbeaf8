// SPDX-License-Identifier: GPL-3.0-or-later
// Two callers take turns above 100 KB of identical stack bytes, in the ratio 25:75. The leaf says
// whose turn it is, so each sample carries its own truth.
// Usage: turns NANOSECONDS_A_TURN SECONDS
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static void (*volatile leaf)(void);
static unsigned long rounds;

static inline __attribute__((always_inline)) void spin(unsigned long count)
{
    for (unsigned long x = 1; count; count--) {
        x = x * x + count;
        __asm__ volatile("" : "+r"(x));
    }
}

KEEP static void quarter_leaf(void)
{
    spin(rounds);
}

KEEP static void rest_leaf(void)
{
    spin(3 * rounds);
}

KEEP static void large_frame(void)
{
    char buffer[100000];
    leaf();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

KEEP static void quarter(void)
{
    leaf = quarter_leaf;
    large_frame();
    __asm__ volatile("");
}

KEEP static void rest(void)
{
    leaf = rest_leaf;
    large_frame();
    __asm__ volatile("");
}

KEEP static void dirty_the_stack(void)
{
    char buffer[200000];
    memset(buffer, 1, sizeof buffer);
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const unsigned long trial = 2000000;
    double start = cpu_seconds(), turn = strtod(argv[1], NULL) / 1e9;
    spin(trial);
    rounds = (unsigned long)(trial * turn / 2 / (cpu_seconds() - start));
    dirty_the_stack();
    while (cpu_seconds() < strtod(argv[2], NULL)) {
        for (long pairs = 1 + (long)(0.01 / turn); pairs; pairs--) {
            quarter();
            rest();
        }
    }
    return 0;
}
