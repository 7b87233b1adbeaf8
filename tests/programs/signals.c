// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: signals SECONDS
// Enters and leaves a signal handler as often as it can. The signal interrupts a function that was
// called through a pointer, and the stack is full of return addresses, so false chains look true.
#include "busy.h"

#include <signal.h>
#include <stdlib.h>

#define AND_RETURN() __asm__ volatile("")

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
#ifdef __aarch64__
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
#endif
}

SEPARATE void trap(void)
{
#ifdef __aarch64__
    __asm__ volatile("brk #0");
#else
    __asm__ volatile("int3; nop");
#endif
}

SEPARATE void trap_often(void)
{
    static void (*volatile pointer)(void) = trap;
    void *volatile stale[128];
    for (int i = 0; i < 128; i++)
        stale[i] = __builtin_return_address(0);
    for (int i = 0; i < 1000 && stale[0]; i++)
        pointer();
    AND_RETURN();
}

int main(int argc, char **argv)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    double seconds = atof(argv[argc - 1]);
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < seconds)
        trap_often();
    return 0;
}
