// SPDX-License-Identifier: GPL-3.0-or-later
// Throws from catcher > thrower, four deep, through a destructor at each level.
#include "busy.h"

static volatile int steps;

struct Guard {
    SEPARATE ~Guard()
    {
        steps = steps + 1;
    }
};

extern "C" SEPARATE void thrower(int depth)
{
    Guard guard;
    if (!depth)
        throw depth;
    thrower(depth - 1);
}

extern "C" SEPARATE void catcher()
{
    try {
        thrower(3);
    } catch (int) {
        steps = 0;
    }
}

int main()
{
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < 1) {
        for (int i = 0; i < 1000; i++)
            catcher();
    }
}
