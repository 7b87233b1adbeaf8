// SPDX-License-Identifier: GPL-3.0-or-later
// Has so many mappings that their list is slow to read. For each line of its input, it faults on a
// page beneath a function of ./one.so, and answers "done". After "move", that function runs at the
// address of the one in ./two.so.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    MAPPINGS = 10000,
};

typedef void relay(void (*callback)(void));

#ifdef RELAY
__attribute__((section("movable"), aligned(PAGE))) void RELAY(void (*callback)(void))
{
    callback();
    __asm__ volatile("");
}
__asm__(".pushsection movable, \"ax\"\n.subsection 1\n.balign 4096\n.popsection");
#else
static char *new_page(int protection)
{
    return mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void before(void)
{
    *(volatile char *)new_page(PROT_WRITE) = 1;
}

static void after(void)
{
    *(volatile char *)new_page(PROT_WRITE) = 2;
}

int main(void)
{
    void *one = dlsym(dlopen("./one.so", RTLD_NOW), "in_one");
    void *two = dlsym(dlopen("./two.so", RTLD_NOW), "in_two");
    for (int i = 0; i < MAPPINGS; i++)
        new_page(i % 2 ? PROT_READ : PROT_NONE);
    char line[16];
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "move\n") == 0)
            one = mremap(one, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, two);
        ((relay *)one)(one == two ? after : before);
    }
    return 0;
}
#endif
