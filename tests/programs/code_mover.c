// SPDX-License-Identifier: GPL-3.0-or-later
// Moves code as its argument says, and then obeys one line of its input at a time: it runs the
// code, which faults on 20 pages, and answers "done".
//
//     over, writable    copies its own text into anonymous memory that it maps over that text
//     remap             copies it elsewhere, and moves the copy over the text
//     generate          maps other code over the text
//     away              moves a page of ./one.so to where nothing is
//     onto              moves it to where ./two.so is
//     piece             moves one page of an area of generated code over the text
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    PAGES = 20,
    PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS,
};

typedef void toucher(volatile char *memory);

#ifndef TOUCH
#define TOUCH touch
#endif

__attribute__((noinline, section("movable"), aligned(PAGE))) void TOUCH(volatile char *memory)
{
    for (int page = 0; page < PAGES; page++)
        memory[page * PAGE] = 1;
}
__asm__(".pushsection movable, \"ax\"\n.subsection 1\n.balign 4096\n.popsection");

static void *load(const char *path, const char *function)
{
    return dlsym(dlopen(path, RTLD_NOW), function);
}

static void *move(void *from, void *to)
{
    return mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

static toucher *arrange(const char *how)
{
    char *text = (char *)TOUCH, *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
    if (strcmp(how, "away") == 0)
        return move(load("./one.so", "in_one"), copy);
    if (strcmp(how, "onto") == 0)
        return move(load("./one.so", "in_one"), load("./two.so", "in_two"));
    if (strcmp(how, "piece") == 0) {
        char *area = mmap(NULL, (size_t)3 * PAGE, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
        memcpy(area, text, PAGE);
        area[PAGE - 1] ^= 1;
        mprotect(area, (size_t)3 * PAGE, PROT_READ | PROT_EXEC);
        return move(area, text);
    }
    memcpy(copy, text, PAGE);
    if (strcmp(how, "remap") == 0) {
        mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
        return move(copy, text);
    }
    int protection = PROT_READ | PROT_WRITE | (strcmp(how, "writable") == 0 ? PROT_EXEC : 0);
    if (mmap(text, PAGE, protection, PRIVATE | MAP_FIXED, -1, 0) != text)
        abort();
    copy[PAGE - 1] ^= strcmp(how, "generate") == 0;
    memcpy(text, copy, PAGE);
    __builtin___clear_cache(text, text + PAGE);
    if (!(protection & PROT_EXEC))
        mprotect(text, PAGE, PROT_READ | PROT_EXEC);
    return (toucher *)text;
}

int main(int argc, char **argv)
{
    toucher *work = arrange(argv[argc - 1]);
    char line[16];
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
        work(mmap(NULL, (size_t)PAGES * PAGE, PROT_WRITE, PRIVATE, -1, 0));
    return 0;
}
