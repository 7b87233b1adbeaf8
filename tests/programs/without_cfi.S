// Functions without CFI, in the shapes that hand-written code has. It is named, and never run.
// Each function is followed by a symbol end_NAME.
#if defined __aarch64__
#define WORK mul x0, x0, x0; add x0, x0, x1
#define CALL bl
#define JUMP b
#define BRANCH cbz x0,
#define DISPATCH br x2
#define TAKE(name) adrp x2, name; add x2, x2, :lo12:name
#define ENTER stp x29, x30, [sp, -16]!
#define LEAVE ldp x29, x30, [sp], 16
#else
#define WORK imul %eax, %eax; add %ecx, %eax
#define CALL call
#define JUMP jmp
#define BRANCH jz
#ifdef __x86_64__
#define DISPATCH jmp *%rdx
#define ENTER push %rbx
#define LEAVE pop %rbx
#else
#define DISPATCH jmp *%edx
#define ENTER push %ebx
#define LEAVE pop %ebx
#endif
#if !defined __PIE__
#define TAKE(name) mov $name, %edx
#elif defined __x86_64__
#define TAKE(name) lea name(%rip), %rdx
#else
#define TAKE(name) lea name@GOTOFF(%ebx), %edx
#endif
#endif

#define BEGIN(name) .p2align 4; name:
#define END(name) end_##name:

    .text
    .globl _start
BEGIN(_start)
    .cfi_startproc
    CALL loops; CALL switches; CALL jumps_to_its_test; CALL with_subroutine; CALL gives_up
    CALL first_stub; CALL last_stub; CALL tail_caller; CALL forwards; CALL listed_cases
    TAKE(taken); TAKE(after_giving_up)
    ret
    .cfi_endproc
END(_start)

BEGIN(loops)
    WORK; BRANCH 2f
    .p2align 4
1:  WORK; BRANCH 1b
    ret
2:  WORK; ret
END(loops)

// Its table holds offsets, so nothing mentions its cases.
BEGIN(switches)
    WORK; DISPATCH
    WORK; ret
    .p2align 4
1:  WORK; BRANCH 1b
    ret
END(switches)

BEGIN(taken)
    WORK; DISPATCH
END(taken)

BEGIN(pointed_to)
    WORK; ret
END(pointed_to)

BEGIN(listed_cases)
    ENTER; DISPATCH
.Lfirst_case:
    WORK; LEAVE; ret
.Lsecond_case:
    WORK; LEAVE; ret
END(listed_cases)

BEGIN(jumps_to_its_test)
    JUMP 2f
1:  WORK
2:  BRANCH 1b
    ret
END(jumps_to_its_test)

BEGIN(with_subroutine)
    ENTER; BRANCH 1f
    CALL subroutine; LEAVE; ret
BEGIN(subroutine)
    WORK; ret
END(subroutine)
1:  WORK; CALL subroutine; LEAVE; ret
END(with_subroutine)

BEGIN(gives_up)
    ENTER; WORK; CALL loops
END(gives_up)

BEGIN(after_giving_up)
    WORK; ret
END(after_giving_up)

BEGIN(first_stub)
    WORK; JUMP shared_body
END(first_stub)

BEGIN(last_stub)
    WORK
END(last_stub)
shared_body:
    WORK; BRANCH shared_body
    ret
END(shared_body)

BEGIN(tail_caller)
    WORK; JUMP tail_called
END(tail_caller)

BEGIN(tail_called)
    WORK; ret
END(tail_called)

// It goes on in the middle of another function.
BEGIN(forwards)
    WORK; JUMP 1b
END(forwards)

    .data
    .p2align 3
    .dc.a pointed_to, .Lfirst_case, .Lsecond_case
