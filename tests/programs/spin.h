// The leaf of every known chain. It measures CPU time, so a busy machine gives as many samples.
#pragma once

#include <time.h>

// Neither inlined nor, thanks to the statement after it, left by a tail call.
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline long thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME static void spin(int milliseconds)
{
    long end = thread_milliseconds() + milliseconds;
    while (thread_milliseconds() < end)
        for (int i = 0; i < 500000; i++)
            KEEP_FRAME();
}
