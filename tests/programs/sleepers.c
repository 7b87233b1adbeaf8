// SPDX-License-Identifier: GPL-3.0-or-later
// Two functions sleep for 300 ms and 100 ms, and print that and how long it really took. Then two
// threads compete for one CPU.
#include "busy.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define SLEEPER(name, milliseconds)                                                          \
    static SEPARATE void name(void)                                                          \
    {                                                                                        \
        double start = seconds_of(CLOCK_MONOTONIC);                                          \
        usleep((milliseconds)*1000);                                                         \
        printf(#name " %d %f\n", milliseconds, 1e3 * (seconds_of(CLOCK_MONOTONIC) - start)); \
    }
SLEEPER(wait_for_disk, 300)
SLEEPER(wait_for_lock, 100)

static SEPARATE void *compete(void *unused)
{
    stay_busy(0.05);
    return unused;
}

int main(void)
{
    wait_for_disk();
    wait_for_lock();
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    pthread_t rival;
    pthread_create(&rival, NULL, compete, NULL);
    compete(NULL);
    pthread_join(rival, NULL);
    return 0;
}
