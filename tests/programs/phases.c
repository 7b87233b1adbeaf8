// SPDX-License-Identifier: GPL-3.0-or-later
// Four functions take turns. -DSLOWDOWN=2 doubles the work of one that is not the heaviest.
#ifndef SLOWDOWN
#define SLOWDOWN 1
#endif

unsigned long state = 1;

#define PHASE(name, steps)                           \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        for (int i = 0; i < 1000 * (steps); i++)     \
            state = state * state + (steps);         \
    }

PHASE(read_input, 90)
PHASE(build_index, 70 * SLOWDOWN)
PHASE(sort_rows, 50)
PHASE(write_output, 30)

int main(void)
{
    for (int round = 0; round < 1000; round++) {
        read_input();
        build_index();
        sort_rows();
        write_output();
    }
    return 0;
}
