// SPDX-License-Identifier: GPL-3.0-or-later
// Two functions open a file, 300 times and 100 times.
#include "busy.h"

#include <fcntl.h>
#include <unistd.h>

static SEPARATE void check_config(void)
{
    close(open("/dev/null", O_RDONLY));
}

static SEPARATE void write_log(void)
{
    close(open("/dev/null", O_WRONLY));
}

static SEPARATE void handle_request(int number)
{
    check_config();
    if (number % 3 == 0)
        write_log();
    __asm__ volatile(""); // no tail call
}

int main(void)
{
    for (int number = 0; number < 300; number++)
        handle_request(number);
    return 0;
}
