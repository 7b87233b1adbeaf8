// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults in generated functions that leave by an indirect jump, and announces them in a
// jitdump file. Then it waits for the end of its input.
//
//   lent          runs in the frame of an interpreter, as PHP's code does
//   stray         looks like that, but was called
//   described     has an unwinding record
//   undescribed   is the same without one
#include "spin.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FAULT "movb $1, (%rdi);"
__asm__(
    ".pushsection .text; .globl execute_ex; .type execute_ex, @function\n"
    "execute_ex: .cfi_startproc; push %r15; .cfi_def_cfa_offset 16; .cfi_offset %r15, -16;"
    "  sub $48, %rsp; .cfi_def_cfa_offset 64; mov %rsi, %r15; jmp *(%r15);"
    "halt: add $48, %rsp; .cfi_def_cfa_offset 16; pop %r15; .cfi_def_cfa_offset 8; ret;"
    "  .cfi_endproc; .size execute_ex, . - execute_ex; .popsection\n"
    ".pushsection .rodata; .balign 64\n"
    "lent:" FAULT "add $8, %r15; jmp *(%r15); .balign 64, 0xcc\n"
    "stray: push %r15; .rept 8; push $0; .endr; mov %rsi, %r15;" FAULT "jmp *(%r15);"
    "leave_stray: add $64, %rsp; pop %r15; ret; .balign 64, 0xcc\n"
    "described: sub $40, %rsp;" FAULT "jmp *%rsi; .balign 64, 0xcc\n"
    "undescribed: sub $40, %rsp;" FAULT "jmp *%rsi;"
    "leave_described: add $40, %rsp; ret; .balign 64, 0xcc\n"
    "end_of_code:\n"
    "eh_frame: .long 20, 0; .byte 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0xc, 7, 8, 0x90, 1, 0, 0;"
    "  .long 16, 28, 0, 64; .byte 0, 0x44, 0xe, 48; .long 0\n"
    "end_of_eh_frame: .popsection");
typedef void function(char *page, const void *next);
function execute_ex;
extern const char halt[], lent[], stray[], leave_stray[], described[], undescribed[],
    leave_described[], end_of_code[], eh_frame[], end_of_eh_frame[];

static void start_record(FILE *dump, uint32_t kind, uint32_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fwrite((uint32_t[]){kind, 16 + size}, 8, 1, dump);
    fwrite(&(uint64_t){now.tv_sec * 1000000000ULL + now.tv_nsec}, 8, 1, dump);
}

static void announce(FILE *dump, const char *name, const char *code)
{
    start_record(dump, 0, 40 + strlen(name) + 1 + 64);
    fwrite((uint64_t[]){0, (uintptr_t)code, (uintptr_t)code, 64, 0}, 40, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, 64, 1, dump);
    fflush(dump);
}

FRAME static void fault(const void *entry, char *page, const void *next)
{
    ((function *)entry)(page, next);
    madvise(page, 4096, MADV_DONTNEED);
    KEEP_FRAME();
}

int main(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0), path[64];
    memcpy(code, lent, end_of_code - lent);
#define COPY(name) (code + ((name)-lent))
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    fwrite((uint32_t[]){0x4A695444, 1, 40, 0, 0, getpid(), 0, 0, 0, 0}, 40, 1, dump);
    (void)!mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    announce(dump, "lent", COPY(lent));
    announce(dump, "stray", COPY(stray));
    size_t size = end_of_eh_frame - eh_frame;
    start_record(dump, 4, 24 + size);
    fwrite((uint64_t[]){size, 0, 0}, 24, 1, dump);
    fwrite(eh_frame, size, 1, dump);
    announce(dump, "described", COPY(described));
    announce(dump, "undescribed", COPY(undescribed));

    for (int round = 0; round < 90; round++) {
        fault((const void *)execute_ex, page, (const void *[]){COPY(lent), halt});
        fault(COPY(stray), page, (const void *[]){COPY(leave_stray)});
        fault(COPY(described), page, COPY(leave_described));
        fault(COPY(undescribed), page, COPY(leave_described));
    }
    getchar();
}
