// SPDX-License-Identifier: GPL-3.0-or-later
// Works with its first argument on the stack: beneath a whole chain, beneath one too deep for the
// copy, and at last in the place of its own return address.
#include "busy.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static SEPARATE int hold(const char *secret, int depth)
{
    char copy[4000];
    memset(copy, ' ', sizeof copy);
    snprintf(copy, sizeof copy, "%s", secret);
    if (depth)
        return hold(copy, depth - 1) + copy[0];
    stay_busy(0.05);
    return (int)write(-1, copy, 1);
}

static SEPARATE void overwrite_return_address(const char *secret)
{
    void *volatile *frame = __builtin_frame_address(0);
    void *word;
    memcpy(&word, secret, sizeof word);
    frame[0] = frame[1] = word;
    stay_busy(0.05);
    _exit(0);
}

int main(int argc, char **argv)
{
    // A copy ends at an untouched page, and the kernel may leave one below the environment.
    for (const volatile char *byte = (char *)argv; byte < argv[0]; byte++)
        (void)*byte;
    if (argc != 2 || !hold(argv[1], 0) || !hold(argv[1], 30))
        return 1;
    overwrite_return_address(argv[1]);
}
