// SPDX-License-Identifier: GPL-3.0-or-later
// Faults on pages within a function that -DWORK names. With an argument it first runs that shell
// command; with "memfd" it runs itself again from memory.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifndef WORK
#define WORK first_edition
#endif

enum {
    SIZE = 20 << 12
};

__attribute__((noinline)) void WORK(void)
{
    volatile char *memory = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int offset = 0; offset < SIZE; offset += 1 << 12)
        memory[offset] = 1;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "memfd") == 0) {
        int copy = memfd_create("edition", MFD_CLOEXEC);
        sendfile(copy, open(argv[0], O_RDONLY), NULL, 1 << 30);
        return fexecve(copy, (char *[]){"edition", argv[2], NULL}, environ);
    }
    if (argc > 1 && system(argv[1]) != 0)
        return 1;
    usleep(50000); // lets the recorder empty a small ring
    WORK();
    return 0;
}
