// SPDX-License-Identifier: GPL-3.0-or-later
// Leaves functions by other ways than a return, and keeps frames that CFI describes badly or that
// no stack copy holds. It is for x86-64, to be built with -fexceptions and single-stepped.
#include <alloca.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <unwind.h>

#define APART __attribute__((noinline))

static volatile int sink;
static jmp_buf way_out;

APART void jump_from_depth(int depth)
{
    volatile char padding[1000];
    padding[0] = 0;
    if (!depth)
        longjmp(way_out, 1);
    jump_from_depth(depth - 1);
    sink += padding[0];
}

static _Unwind_Reason_Code stop_when_clean(int version, _Unwind_Action actions, uint64_t class,
                                           struct _Unwind_Exception *exception,
                                           struct _Unwind_Context *context, void *argument)
{
    (void)version, (void)actions, (void)class, (void)exception, (void)context, (void)argument;
    if (sink == 2)
        longjmp(way_out, 1);
    return _URC_NO_REASON;
}

static void clean_up(int *unused)
{
    (void)unused;
    sink++;
}

APART void throw_from_depth(int depth)
{
    static struct _Unwind_Exception exception;
    __attribute__((cleanup(clean_up))) int guard = 0;
    if (depth)
        throw_from_depth(depth - 1);
    else
        _Unwind_ForcedUnwind(&exception, stop_when_clean, NULL);
}

APART void leaf(void)
{
    sink++;
}

// The compiler's CFI knows nothing of the push.
APART void push_unannounced(void)
{
    __asm__ volatile("push %0; nop; pop %0" : : "r"(leaf) : "memory");
    leaf();
    sink++;
}

// Saves the frame pointer in the red zone, and steps it on to the next frame.
void borrow_frame_pointer(void);
__asm__(".pushsection .text; .type borrow_frame_pointer, @function\n"
        "borrow_frame_pointer: .cfi_startproc\n"
        "mov %rbp, -8(%rsp); .cfi_offset rbp, -16\n"
        "mov (%rbp), %rbp; nop\n"
        "mov -8(%rsp), %rbp; .cfi_restore rbp\n"
        "ret; .cfi_endproc\n"
        ".size borrow_frame_pointer, . - borrow_frame_pointer; .popsection");

APART void keep_frame_pointer(int depth)
{
    volatile char *bytes = alloca(depth + 1);
    if (depth)
        keep_frame_pointer(depth - 1);
    else
        borrow_frame_pointer();
    bytes[0] = 0;
}

int main(void)
{
    if (!setjmp(way_out))
        jump_from_depth(300);
    sink = 0;
    if (!setjmp(way_out))
        throw_from_depth(1);
    push_unannounced();
    keep_frame_pointer(sink);
    return 0;
}
