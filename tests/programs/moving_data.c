// SPDX-License-Identifier: GPL-3.0-or-later
// Changes its mappings in ways that the kernel tells of only in part. Then it touches them again
// for each line of its input, and answers "done".
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    SIZE = 4 * PAGE,
};

char advised[SIZE] __attribute__((aligned(PAGE))), sealed[SIZE] __attribute__((aligned(PAGE)));
char bystander[SIZE] __attribute__((aligned(PAGE)));

#define TOUCHER(name)                                       \
    __attribute__((noinline)) static void name(char *start) \
    {                                                       \
        madvise(start, SIZE, MADV_DONTNEED);                \
        for (int offset = 0; offset < SIZE; offset += PAGE) \
            (void)((volatile char *)start)[offset];         \
    }

TOUCHER(touch_variable)
TOUCHER(touch_over_nothing)
TOUCHER(touch_over_file)

static char *move_block_to(char *target)
{
    char *block = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mremap(block, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target) != target)
        abort();
    return target;
}

int main(int argc, char **argv)
{
    static char counted[SIZE] __attribute__((aligned(PAGE)));
    madvise(advised, SIZE, MADV_DONTDUMP);
    mprotect(sealed, SIZE, PROT_READ);
    char *file = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
    char *over_file = move_block_to(file), *over_nothing = move_block_to((char *)0x100000000);
    do {
        touch_variable(advised);
        touch_variable(sealed);
        touch_variable(bystander);
        touch_variable(counted);
        touch_over_nothing(over_nothing);
        touch_over_file(over_file);
        puts("done");
        fflush(stdout);
    } while (getchar() != EOF);
}
