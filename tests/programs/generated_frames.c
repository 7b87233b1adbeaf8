// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults in generated code that mixes functions with and without a frame pointer. Each
// is called as main > outer > FUNCTION, or from main itself. Prints its process id.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// The arguments are a page to touch, the function to call, and the one for that to call.
typedef void function(char *page, const void *next, const void *after_that);

#define ENTER "push %rbp; mov %rsp, %rbp;"
#define FAULT "movb $1, (%rdi);"
#define CALL_NEXT "mov %rsi, %rax; mov %rdx, %rsi; call *%rax;"
#define FUNCTIONS(X)                                                                          \
    X(outer, ENTER CALL_NEXT "pop %rbp; ret")                                                 \
    X(inner, ENTER FAULT "pop %rbp; ret")                                                     \
    X(frameless, "push %rbx;" CALL_NEXT "pop %rbx; ret")                                      \
    X(large, "sub $5000, %rsp;" CALL_NEXT "add $5000, %rsp; ret")                             \
    X(saves, "push %rbp; sub $16, %rsp;" CALL_NEXT "add $16, %rsp; pop %rbp; ret")            \
    X(long_way, "push %rbx;" CALL_NEXT ".fill 1500, 1, 0x90; pop %rbx; ret")                  \
    X(endless,                                                                                \
      "push %rbp; sub $32, %rsp;" CALL_NEXT "add $32, %rsp; pop %rbp; pop %rax; jmp *%rax")   \
    X(stale,                                                                                  \
      ENTER "sub $16, %rsp; call 1f; 1: pop %rax; mov %rax, 8(%rsp);" CALL_NEXT "leave; ret") \
    X(leaf, FAULT "ret")                                                                      \
    X(pushing_leaf, "push $0; push $0;" FAULT "pop %rax; pop %rax; ret")                      \
    X(long_leaf, "push $0;" FAULT ".fill 300, 1, 0x90; pop %rax; ret")                        \
    X(in_prologue, "push %rbp;" FAULT "mov %rsp, %rbp; pop %rbp; ret")                        \
    X(in_epilogue, ENTER "pop %rbp;" FAULT "ret")                                             \
    X(holds_return, "pop %r10;" FAULT "push %r10; ret")

#define DEFINE(name, body) ".balign 2048, 0xcc; " #name ":" body "\n"
#define DECLARE(name, body) extern const char(name)[];
__asm__(".pushsection .rodata\n" FUNCTIONS(DEFINE) "end: .popsection");
FUNCTIONS(DECLARE)
extern const char end[];

int main(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *code = mmap(NULL, end - outer, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0), path[64];
    memcpy(code, outer, end - outer);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
#define COPY(name) (code + ((name)-outer))
#define ANNOUNCE(name, body) fprintf(map, "%p 800 %s\n", COPY(name), #name);
    FUNCTIONS(ANNOUNCE)
    fclose(map);

    const char *const calls[][3] = {
        {outer, inner, inner},       {outer, frameless, inner},    {outer, large, inner},
        {outer, saves, inner},       {outer, long_way, inner},     {outer, stale, inner},
        {outer, leaf, inner},        {outer, pushing_leaf, inner}, {outer, long_leaf, inner},
        {outer, in_prologue, inner}, {outer, in_epilogue, inner},  {outer, holds_return, inner},
        {outer, endless, inner},     {frameless, outer, leaf},     {long_way, outer, leaf}};
    // The pauses let the recorder read the code while it is there.
    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
            ((function *)COPY(calls[i][0]))(page, COPY(calls[i][1]), COPY(calls[i][2]));
            madvise(page, 4096, MADV_DONTNEED);
        }
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 40;)
            continue;
    }
    printf("%d\n", getpid());
}
