// SPDX-License-Identifier: GPL-3.0-or-later
// Two functions call memcpy, and one does four times the copying. Which one?
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SEPARATE __attribute__((noinline))

enum {
    BLOCK_SIZE = 1 << 20
};

char source[BLOCK_SIZE];

// Untouched memory: the first write to each page faults.
static SEPARATE char *new_block(void)
{
    char *block = mmap(NULL, BLOCK_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        abort();
    return block;
}

static SEPARATE void load_images(void)
{
    for (int image = 0; image < 4; image++)
        munmap(memcpy(new_block(), source, BLOCK_SIZE), BLOCK_SIZE);
}

static SEPARATE void load_index(void)
{
    munmap(memcpy(new_block(), source, BLOCK_SIZE), BLOCK_SIZE);
}

// This frame alone is larger than the 8 KiB of stack that perf copies by default.
static SEPARATE void open_album(void)
{
    volatile char title[20000];
    for (size_t i = 0; i < sizeof title; i += 1000)
        title[i] = '-';
    load_images();
    source[0] = title[0];
}

int main(void)
{
    memset(source, 'x', sizeof source);
    for (int album = 0; album < 200; album++) {
        open_album();
        load_index();
    }
    puts("copied 1,000 MiB");
    return 0;
}
