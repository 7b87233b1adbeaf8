// SPDX-License-Identifier: GPL-3.0-or-later
// Four functions take turns. -DSLOWDOWN=2 doubles the work of one that is not the heaviest.
#ifndef SLOWDOWN
#define SLOWDOWN 1
#endif

unsigned long state = 1;

#define PHASE(name, steps)                               \
    __attribute__((noinline)) static void name(int size) \
    {                                                    \
        for (int i = 0; i < size * (steps); i++)         \
            state = state * state + (steps);             \
    }

PHASE(read_input, 90)
PHASE(build_index, 70 * SLOWDOWN)
PHASE(sort_rows, 50)
PHASE(write_output, 30)

int main(void)
{
    for (int round = 0; round < 1000; round++) {
        // Rounds of one length could keep step with the sampling clock.
        int size = round * round % 2003;
        read_input(size);
        build_index(size);
        sort_rows(size);
        write_output(size);
    }
    return 0;
}
