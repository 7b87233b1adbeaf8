// SPDX-License-Identifier: GPL-3.0-or-later
// Measures a run in timer signals. A starved or emulated machine merges those as it merges samples,
// so the number of samples does not depend on its speed.
#pragma once

#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;

static void count_tick(int signal_number)
{
    (void)signal_number;
    ticks++;
}

static void start_ticks(void)
{
    signal(SIGALRM, count_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 2000}, {.tv_usec = 2000}}, NULL);
}
