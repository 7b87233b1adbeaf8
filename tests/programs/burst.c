// SPDX-License-Identifier: GPL-3.0-or-later
// Says "ready", faults on 1,000 pages after a byte of input, says "done", and waits for another.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    size_t page = getpagesize(), size = 1000 * page;
    volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    setlinebuf(stdout);
    puts("ready");
    getchar();
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    puts("done");
    getchar();
    return 0;
}
