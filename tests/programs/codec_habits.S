// SPDX-License-Identifier: GPL-3.0-or-later
// A whole program of routines without CFI, with the habits of codecs and BLAS kernels. It is
// single-stepped, as x86-64 and as 32-bit x86.
#ifdef __x86_64__
#define R(name) %r##name
#define WORD 8
#define TAKE(name, to) lea name(%rip), to
#define EXIT mov $60, %eax; xor %edi, %edi; syscall
#else
#define R(name) %e##name
#define WORD 4
#define TAKE(name, to) mov $name, to
#define EXIT mov $1, %eax; xor %ebx, %ebx; int $0x80
#endif
#define FUNCTION(name) .p2align 4; .type name, @function; name:
#define LOOP mov $2, %ecx; 9: imul %eax, %eax; dec %ecx; jnz 9b
#define RUN(name) TAKE(name, R(ax)); call *R(ax)

    .text
    .globl _start
FUNCTION(_start)
    .cfi_startproc
    .cfi_undefined R(ip)
    RUN(long_body); RUN(pops_sp); RUN(keeps_sp_in_slot); RUN(keeps_sp_across_call)
    RUN(ends_like_a_throw); RUN(jumps_by_register)
#ifdef __x86_64__
    RUN(dispatches); RUN(calls_unaligned)
    lea closure_table + 64(%rip), %rax; sub $64, %rax; call *%rax
#else
    RUN(jumps_by_table); RUN(miscounts)
#endif
#ifdef RETURNS_BY_JUMP
    RUN(calls_odd_routine)
#endif
    EXIT
    .cfi_endproc
    // No search of the neighbourhood finds who takes the addresses of the routines.
    .fill 160 << 10, 1, 0xcc

FUNCTION(long_body)
    push R(bx); mov R(sp), R(bx); sub $512, R(sp); and $-256, R(sp)
    LOOP
    .rept 1500
    add %eax, %edx; xor %edx, %eax; test %esp, %esp; jz 1f; 1:
    .endr
    mov R(bx), R(sp); pop R(bx); ret

FUNCTION(pops_sp)
    push R(bp); mov R(sp), R(ax); sub $WORD, R(sp); and $-32, R(sp); mov R(ax), (R(sp))
    mov R(sp), R(bp); lea -128(R(bp)), R(sp)
    LOOP
    mov R(bp), R(sp); pop R(sp); pop R(bp); ret

FUNCTION(keeps_sp_in_slot)
    push R(si); push R(bp); mov R(sp), R(dx); and $-64, R(sp); sub $192, R(sp)
    mov R(dx), 136(R(sp))
    LOOP
    call subroutine
    mov 136(R(sp)), R(sp); pop R(bp); pop R(si); ret

// No ABI preserves that register, but the subroutines leave it alone.
FUNCTION(keeps_sp_across_call)
    mov R(sp), R(dx); and $-32, R(sp); sub $64, R(sp)
    call outer_subroutine
    mov R(dx), R(sp); ret

FUNCTION(ends_like_a_throw)
    mov R(sp), R(cx); and $-32, R(sp); mov R(cx), R(sp); ret

FUNCTION(outer_subroutine)
    call subroutine; call subroutine; ret

FUNCTION(subroutine)
    LOOP
    ret

// As the two passes of an inverse transform are joined.
FUNCTION(jumps_by_register)
    push R(bx); sub $4 * WORD, R(sp); TAKE(2f, R(bx)); jmp 1f
2:  add $4 * WORD, R(sp); pop R(bx); ret
    .fill 64, 1, 0xcc
1:  call subroutine
    LOOP
    jmp *R(bx)

#ifdef __x86_64__
FUNCTION(dispatches)
    push %rbx; mov $1, %ecx
    lea 3f(%rip), %rbx; movslq (%rbx, %rcx, 4), %rcx; add %rbx, %rcx; jmp *%rcx
1:  ud2
2:  pop %rbx; ret
    .section .rodata
3:  .long 1b - 3b, 2b - 3b
    .text

FUNCTION(calls_unaligned)
    lea subroutine(%rip), %rdx; call *%rdx; ret

// As libffi's static trampolines, whose addresses are computed.
    .fill 128, 1, 0xcc
closure_table:
    endbr64; sub $16, %rsp; mov %r10, (%rsp); mov 2f(%rip), %r10; mov %r10, 8(%rsp)
    mov 2f(%rip), %r10; jmp *%r10
    .fill 128, 1, 0xcc
1:  add $16, %rsp; ret
    .data
2:  .quad 1b
    .text
#else
// As glibc's string routines do, which also have the next one's mistake.
FUNCTION(jumps_by_table)
    push %ebx; mov $1, %ecx; call read_pc
    add $3f - ., %ebx; add (%ebx, %ecx, 4), %ebx; jmp *%ebx
1:  nop
2:  pop %ebx; ret
    .section .rodata
3:  .long 1b - 3b, 2b - 3b
    .text

FUNCTION(read_pc)
    mov (%esp), %ebx; ret

FUNCTION(miscounts)
    .cfi_startproc
    .cfi_adjust_cfa_offset -4
    LOOP
    ret
    .cfi_endproc
#endif

#ifdef RETURNS_BY_JUMP
FUNCTION(calls_odd_routine)
    sub $16 - WORD, R(sp); RUN(returns_by_jump); add $16 - WORD, R(sp); ret

FUNCTION(returns_by_jump)
    pop R(dx)
    LOOP
    jmp *R(dx)
#endif

    .section .note.GNU-stack, "", @progbits
