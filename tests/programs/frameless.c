// SPDX-License-Identifier: GPL-3.0-or-later
// Calls back through generated code that keeps no frame pointer: Python 3.12's trampoline or, given
// an argument, code with a larger frame.
#include "spin.h"

#include <string.h>
#include <sys/mman.h>

typedef void trampoline(int, int, int, void (*)(int));

FRAME static void callback(int milliseconds)
{
    spin(milliseconds);
    KEEP_FRAME();
}

FRAME static void caller(trampoline *generated)
{
    generated(500, 0, 0, callback);
    KEEP_FRAME();
}

int main(int argc, char **argv __attribute__((unused)))
{
    // sub $SIZE, %rsp; call *%rcx; add $SIZE, %rsp; ret
    char size = argc > 1 ? 24 : 8;
    const unsigned char code[] = {0x48, 0x83, 0xec, size, 0xff, 0xd1, 0x48, 0x83, 0xc4, size, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    caller((trampoline *)page);
    KEEP_FRAME();
}
