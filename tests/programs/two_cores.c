// SPDX-License-Identifier: GPL-3.0-or-later
// two_cores BIG LITTLE: touches 144 pages on the first of these CPUs, and 1,456 on the second.
// That is 9% and 91%.
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void move_to(const char *cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(atoi(cpu), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        abort();
}

static inline __attribute__((always_inline)) void touch(volatile char *memory, size_t page_size,
                                                        size_t pages)
{
    for (size_t page = 0; page < pages; page++)
        (void)memory[page * page_size];
}

__attribute__((noinline)) void on_big_core(char *memory, size_t page_size)
{
    touch(memory, page_size, 144);
}

__attribute__((noinline)) void on_little_core(char *memory, size_t page_size)
{
    touch(memory + 144 * page_size, page_size, 1456);
}

int main(int argc, char **argv)
{
    size_t page_size = getpagesize(), size = 1600 * page_size;
    char *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || memory == MAP_FAILED)
        return 2;
    madvise(memory, size, MADV_NOHUGEPAGE);
    move_to(argv[1]);
    on_big_core(memory, page_size);
    move_to(argv[2]);
    on_little_core(memory, page_size);
    return 0;
}
