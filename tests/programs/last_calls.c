// SPDX-License-Identifier: GPL-3.0-or-later
// Works where a return address does not lie in the caller: in a signal handler, and beneath a call
// that is its function's last instruction.
#include "busy.h"

#include <signal.h>
#include <stdlib.h>

static SEPARATE void on_signal(int number)
{
    stay_busy(number ? 0.1 : 0);
}

__attribute__((noreturn)) static SEPARATE void never_return(void)
{
    stay_busy(0.1);
    exit(0);
}

// Without alignment, the next function starts at the return address.
__attribute__((noreturn)) static SEPARATE void give_up(void)
{
    never_return();
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    give_up();
}
