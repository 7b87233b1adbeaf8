// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)(time.tv_sec * UINT64_C(1000000000) + time.tv_nsec);
}

// In nanoseconds.
static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

// A file's times lag by up to this many nanoseconds.
static inline int64_t file_time_tick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return nanoseconds_of(tick);
}

// In nanoseconds. It is negative if a file server's clock is ahead of ours.
static inline int64_t file_time_age(struct timespec time)
{
    return (int64_t)(clock_now(CLOCK_REALTIME) - nanoseconds_of(time));
}
