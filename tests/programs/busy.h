// SPDX-License-Identifier: GPL-3.0-or-later
// Work that takes a known amount of CPU time, however busy the machine is.
#pragma once

#include <time.h>

#define SEPARATE __attribute__((noinline))

static inline double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void stay_busy(double seconds)
{
    double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int i = 0; i < 200000; i++) {
        }
    }
}
