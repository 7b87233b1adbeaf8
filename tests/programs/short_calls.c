// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: short_calls TICKS
// Functions so short that most samples fall into leaves, prologues, epilogues and stubs, where
// aarch64 has the return address in a register, signed or not. Each phase has one chain.
#include "ticks.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define AND_RETURN() __asm__ volatile("")

static volatile size_t size = 200;
static int ticks_per_phase;
char source[256], target[256];

SEPARATE void leaf(void)
{
    target[size]++;
}

SEPARATE void with_array(void)
{
    volatile char array[size];
    array[0] = 1;
    leaf();
    target[0] = array[0];
}

SEPARATE void middle(void)
{
    with_array();
    AND_RETURN();
}

SEPARATE void make_calls(void)
{
    for (int end = ticks + ticks_per_phase; ticks < end;)
        middle();
}

SEPARATE void copy_record(void)
{
    memcpy(target, source, size);
    AND_RETURN();
}

SEPARATE void copy_records(void)
{
    for (int end = ticks + ticks_per_phase; ticks < end;)
        copy_record();
}

SEPARATE void read_clock(void)
{
    struct timespec now;
    for (int end = ticks + ticks_per_phase; ticks < end;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

SEPARATE void on_signal(int signal_number)
{
    (void)signal_number;
    make_calls();
    AND_RETURN();
}

SEPARATE void raise_signal(void)
{
    raise(SIGUSR1);
    AND_RETURN();
}

int main(int argc, char **argv)
{
    ticks_per_phase = atoi(argv[argc - 1]);
    signal(SIGUSR1, on_signal);
    start_ticks();
    make_calls();
    copy_records();
    read_clock();
    raise_signal();
    return 0;
}
