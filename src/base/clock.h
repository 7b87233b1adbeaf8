// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <stdint.h>
#include <time.h>

// In nanoseconds.
static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

enum {
    FILE_TIME_TICK = 10000000 // a file's times lag by up to this many nanoseconds
};

// In nanoseconds. It is negative if a file server's clock is ahead of ours.
static inline int64_t file_time_age(struct timespec time)
{
    return (int64_t)(clock_now(CLOCK_REALTIME) - time.tv_sec * UINT64_C(1000000000) - time.tv_nsec);
}
