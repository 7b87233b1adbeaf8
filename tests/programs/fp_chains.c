// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults where a chain of frame pointers is right, and in each kind of place where it
// skips a caller. Every such function is called as _start > outer > middle > FUNCTION.
void keeps(char *), frameless(char *), in_prologue(char *), in_epilogue(char *), reuses(char *),
    through_frameless(char *), described_by_sp(char *), without_cfi(char *), undecided(char *);

#define FUNCTION(name, body)                                                           \
    ".globl " #name "; .type " #name ", @function\n" #name ":\n" body "\n.size " #name \
    ", .-" #name "\n"
#define CFI(body) ".cfi_startproc\n" body "\n.cfi_endproc"
#define PUSH "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
#define POINT "mov %rsp, %rbp; .cfi_def_cfa_register %rbp;"
#define POP "pop %rbp; .cfi_def_cfa %rsp, 8;"
#define FAULT "movb $1, (%rdi);"

// clang-format off
__asm__(".text\n"
    FUNCTION(_start, CFI(".cfi_undefined %rip; xor %ebp, %ebp; call outer;"
                         "mov $60, %eax; xor %edi, %edi; syscall"))
    FUNCTION(keeps, CFI(PUSH POINT FAULT POP "ret"))
    FUNCTION(frameless, CFI(FAULT "ret"))
    FUNCTION(in_prologue, CFI(PUSH FAULT POINT POP "ret"))
    FUNCTION(in_epilogue, CFI(PUSH POINT POP FAULT "ret"))
    // The register points at what looks like the record of a call from `outer`.
    FUNCTION(reuses, CFI(PUSH "push 8(%rbp); push (%rbp); .cfi_def_cfa_offset 32; mov %rsp, %rbp;"
                         FAULT "add $16, %rsp; .cfi_def_cfa_offset 16;" POP "ret"))
    FUNCTION(through_frameless, CFI("push %rax; .cfi_def_cfa_offset 16; call keeps;"
                                    "pop %rax; .cfi_def_cfa_offset 8; ret"))
    FUNCTION(described_by_sp, CFI(PUSH "mov %rsp, %rbp;" FAULT POP "ret"))
    FUNCTION(without_cfi, FAULT "ret")
    FUNCTION(undecided, "push %rbp; mov %rsp, %rbp; lea 1f(%rip), %rax;" FAULT "jmp *%rax; 1: leave; ret"));
// clang-format on

static char pages[100][4096] __attribute__((aligned(4096)));

__attribute__((noinline)) static void middle(void (*function)(char *), char *page)
{
    function(page);
    __asm__ volatile("");
}

void outer(void)
{
    void (*volatile const functions[])(char *) = {keeps,           frameless,   in_prologue,
                                                  in_epilogue,     reuses,      through_frameless,
                                                  described_by_sp, without_cfi, undecided};
    for (unsigned i = 0; i < sizeof functions / sizeof *functions; i++)
        middle(functions[i], pages[i + 2]);
}
