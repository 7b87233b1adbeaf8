// SPDX-License-Identifier: GPL-3.0-or-later
// For LD_PRELOAD: cuts the kernel's release down to its numbers, since the rest tells of a machine.
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    size_t kept = strspn(name->release, "0123456789.");
    memset(name->release + kept, 0, sizeof name->release - kept);
    return result;
}
