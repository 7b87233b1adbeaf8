// Never run. The tests of skid and of LBR call stacks make up samples at its labels.
.macro function name
    .balign 256
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro enter_frame
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
.endm

.macro leave_frame
    pop %rbp
    .cfi_def_cfa_offset 8
    .cfi_restore %rbp
.endm

.macro label name
    .globl at_\name
    .set at_\name, . - _start
.endm

.macro pause_for count
    .fill \count, 1, 0x90
.endm

    .text
function _start
    .cfi_undefined %rip
label start_calls
    call main
label after_main
    hlt
end _start

function main
    enter_frame
label main_loads
    mov (%rdi), %rax
label main_calls
    call load
label after_load
    pause_for 40
    call twice
label after_twice
    pause_for 40
label main_calls_pointer
    call *%rbx
label after_pointer
    pause_for 40
label main_calls_jumper
    call jumper
    pause_for 40
    leave_frame
    ret
end main

function twice
    enter_frame
    call load
label after_first
    call load
label after_second
    pause_for 40
    leave_frame
    ret
end twice

function load
label load_starts
    enter_frame
label load_loads
    mov (%rdi), %rax
label load_pops
    leave_frame
label load_returns
    ret
end load

function jumper
    jmp load
end jumper

function unrelated
label unrelated_starts
    ret
end unrelated

    .section .note.GNU-stack, "", @progbits
