// SPDX-License-Identifier: GPL-3.0-or-later
// An aarch64 program without libc, small enough to be kept beside its recording. It runs the same
// short calls directly and then in a signal handler.
#ifdef __aarch64__

#include <asm/signal.h>
#include <asm/unistd.h>

#define SEPARATE __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define AND_RETURN() __asm__ volatile("")

long system_call(long first, long second, long third, long fourth, long number);
void return_from_signal(void);

__asm__(".globl _start\n.type _start, @function\n_start:\n"
        ".cfi_startproc\n.cfi_undefined x30\nbl run\n.cfi_endproc\n.size _start, . - _start\n"
        ".type system_call, @function\nsystem_call:\n"
        ".cfi_startproc\nmov x8, x4\nsvc 0\nret\n.cfi_endproc\n.size system_call, . - system_call\n"
        // As in the vDSO: no CFI, and a nop so that the return address less one is in it too.
        ".type sigreturn, @function\nsigreturn:\nnop\nreturn_from_signal:\n"
        "mov x8, 139\nsvc 0\n.size sigreturn, . - sigreturn\n");

static volatile long size = 200;

SEPARATE void leaf(void)
{
    size = size;
}

SEPARATE void with_array(void)
{
    volatile char array[size];
    array[0] = 1;
    leaf();
    array[1] = array[0];
}

SEPARATE void make_calls(void)
{
    for (int i = 0; i < 1000000; i++)
        with_array();
}

SEPARATE void on_signal(int signal_number)
{
    (void)signal_number;
    make_calls();
    AND_RETURN();
}

void run(void)
{
    static const struct sigaction action = {
        .sa_handler = on_signal, .sa_flags = SA_RESTORER, .sa_restorer = return_from_signal};
    make_calls();
    system_call(SIGUSR1, (long)&action, 0, sizeof action.sa_mask, __NR_rt_sigaction);
    system_call(system_call(0, 0, 0, 0, __NR_getpid), SIGUSR1, 0, 0, __NR_kill);
    system_call(0, 0, 0, 0, __NR_exit);
}

#endif
