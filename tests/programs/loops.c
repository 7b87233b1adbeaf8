// SPDX-License-Identifier: GPL-3.0-or-later
// For aarch64: two functions that run 60 and 20 million instructions.

static inline __attribute__((always_inline)) void run(long instructions)
{
    __asm__ volatile("1: subs %0, %0, 2\n b.ne 1b" : "+r"(instructions) : : "cc");
}

__attribute__((noinline)) static void long_loop(void)
{
    run(60000000);
}

__attribute__((noinline)) static void short_loop(void)
{
    run(20000000);
}

int main(void)
{
    long_loop();
    short_loop();
    return 0;
}
