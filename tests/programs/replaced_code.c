// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults in generated code, as fault > outer > middle > leaf, and rewrites the leaf
// while the recorder has yet to read it for the last of them. The new leaf has a larger frame, so
// that its rule would lead the old one's samples straight to `outer`. Prints its process id, and
// waits for input before and after the second part. Given an argument, it leaves out the first.
#include "spin.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The distance to the return. A near one is also found by the look at a frame's edges.
#ifndef FILL
#define FILL "2000"
#endif

__asm__(".pushsection .rodata\n"
        "outer: push %rax; call middle; pop %rax; ret; .balign 64\n"
        "middle: push %rax; call small; pop %rax; ret; .balign 64\n"
        "small: sub $8, %rsp; movb $1, (%rdi); .fill " FILL ", 1, 0x90; add $8, %rsp; ret\n"
        "large: sub $24, %rsp; movb $1, (%rdi); .fill " FILL ", 1, 0x90; add $24, %rsp; ret\n"
        "end: .popsection");
extern const char outer[], middle[], small[], large[], end[];

FRAME static void fault(char *code, char *page)
{
    for (int i = 0; i < 10; i++) {
        ((void (*)(char *))code)(page);
        madvise(page, 4096, MADV_DONTNEED);
    }
}

int main(int argc, char **argv __attribute__((unused)))
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0), path[64];
    memcpy(code, outer, large - outer);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p 40 outer\n%p 40 middle\n%p 800 leaf\n", code, code + (middle - outer),
            code + (small - outer));
    fclose(map);

    if (argc == 1)
        fault(code, page);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    fault(code, page);
    memcpy(code + (small - outer), large, end - large);
    puts("done");
    fflush(stdout);
    getchar();
}
