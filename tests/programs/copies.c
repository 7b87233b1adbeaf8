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

static SEPARATE void load_images(int count)
{
    for (int i = 0; i < count; i++)
        munmap(memcpy(new_block(), source, BLOCK_SIZE), BLOCK_SIZE);
}

static SEPARATE void load_index(int count)
{
    for (int i = 0; i < count; i++)
        munmap(memcpy(new_block(), source, BLOCK_SIZE), BLOCK_SIZE);
}

// This frame alone is larger than the 8 KiB of stack that perf copies by default.
static SEPARATE void open_album(void)
{
    char title[20000];
    memset(title, '-', sizeof title);
    load_images(400);
    memcpy(source, title, sizeof title);
}

int main(void)
{
    memset(source, 'x', sizeof source);
    open_album();
    load_index(100);
    puts("copied 500 MiB");
    return 0;
}
