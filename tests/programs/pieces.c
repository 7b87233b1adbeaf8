// SPDX-License-Identifier: GPL-3.0-or-later
// Functions that gcc splits and clones, and two calls of memcpy in one function, whose lines it
// prints.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define REPEAT(statement) statement, statement, statement, statement, statement, statement

enum {
    BLOCK_SIZE = 16 * 4096
};

struct pair {
    size_t size, unused;
};

char source[BLOCK_SIZE];
volatile int is_on = 1;

static SEPARATE char *new_block(void)
{
    return mmap(NULL, BLOCK_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static SEPARATE __attribute__((cold)) char *rare_block(void)
{
    is_on++;
    return new_block();
}

SEPARATE void with_cold_part(void)
{
    if (is_on)
        *(volatile char *)rare_block() = 1;
    is_on++;
}

static SEPARATE void with_constant(int value)
{
    *(volatile char *)new_block() = value;
}

static SEPARATE void with_scalar(const struct pair *pair)
{
    *(volatile char *)new_block() = pair->size;
}

void with_head(int is_wanted)
{
    if (__builtin_expect(!is_wanted, 1))
        return;
    REPEAT(*(volatile char *)new_block() = 1);
}

SEPARATE void copy_twice(size_t size)
{
    memcpy(new_block(), source, size), printf("%d\n", __LINE__);
    memcpy(new_block(), source, size / 4), printf("%d\n", __LINE__);
}

int main(void)
{
    memset(source, is_on, sizeof source);
    usleep(50000); // lets the recorder empty a small ring
    with_cold_part();
    with_constant(7);
    with_scalar(&(struct pair){is_on, 0});
    with_head(is_on);
    with_head(is_on + 1);
    copy_twice(BLOCK_SIZE - is_on);
    return 0;
}
