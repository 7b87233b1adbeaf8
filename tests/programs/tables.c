// SPDX-License-Identifier: GPL-3.0-or-later
// First touches memory of every kind, a known number of pages of each.
// With the path of a library that this file makes under -DLIBRARY, it touches that one's table too.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096
};
#define KEPT __attribute__((noinline))

#ifdef LIBRARY
char library_table[16 * PAGE] __attribute__((aligned(PAGE)));
#else
char prices[150 * PAGE] __attribute__((aligned(PAGE)));
static char weights[50 * PAGE] __attribute__((aligned(PAGE)));
char presets[8 * PAGE] __attribute__((aligned(PAGE))) = {1};
char inherited[6 * PAGE] __attribute__((aligned(PAGE)));

KEPT static void touch(volatile char *start, size_t pages)
{
    for (size_t page = 0; page < pages; page++)
        start[page * PAGE] = 1;
}

KEPT static void read_prices(void)
{
    touch(prices, 100);
    __asm__ volatile("");
}

KEPT static void guess_prices(void)
{
    touch(prices + 100L * PAGE, 50);
    __asm__ volatile("");
}

KEPT static void set_weights(void)
{
    touch(weights, 50);
    __asm__ volatile("");
}

KEPT static void fill_stack(void)
{
    char frame[60 * PAGE]; // deeper than the loader has been, and than the stack's first mapping
    touch(frame + 2L * PAGE, 25);
    __asm__ volatile("");
}

static char *map(void *address, size_t pages, int flags, int fd)
{
    char *start = mmap(address, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);
    if (start == MAP_FAILED)
        abort();
    return start;
}

KEPT static void fill_mappings(void)
{
    touch((char *)sbrk(8L * PAGE) + PAGE, 7);
    touch(map(NULL, 9, MAP_ANONYMOUS, -1), 9);
    int fd = open("index.db", O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, 11L * PAGE) == 0)
        touch(map(NULL, 11, 0, fd), 11);
    __asm__ volatile("");
}

// Other memory then takes the place of a part of the table.
KEPT static void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    char *table = dlsym(library, "library_table");
    touch(table, 16);
    dlclose(library);
    touch(map(table + 12L * PAGE, 4, MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1), 4);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    read_prices();
    guess_prices();
    set_weights();
    if (argc < 2)
        return 0;
    touch(presets, 8);
    fill_stack();
    use_library(argv[1]);
    fill_mappings();
    if (fork() == 0) {
        touch(inherited, 6);
        _exit(0);
    }
    wait(NULL);
}
#endif
