// SPDX-License-Identifier: GPL-3.0-or-later
// An x86-64 program without libc, small enough to be kept beside its recordings. It faults on a
// known number of pages beneath each of its chains. It reads a byte of input before and after, so
// that a recorder can be attached, stopped or killed. An argument chooses other work: see run().
#ifdef __x86_64__

#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/time.h>

#define SEPARATE __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define AND_RETURN() __asm__ volatile("")

enum {
    PAGE = 4096,
    CREATE = 0102, // O_RDWR | O_CREAT
};

void return_from_signal(void);

__asm__(".globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "mov 16(%rsp), %rdi\ncall run\n.cfi_endproc\n.size _start, . - _start\n"
        // The nop puts the return address less one into it too.
        ".type sigreturn, @function\nsigreturn:\nnop\nreturn_from_signal:\n"
        "mov $15, %rax\nsyscall\n.size sigreturn, . - sigreturn\n");

static inline __attribute__((always_inline)) long system_call(long number, long first, long second,
                                                              long third, long fourth, long fifth)
{
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

SEPARATE char *new_pages(long count, long protection)
{
    return (char *)system_call(__NR_mmap, 0, count * PAGE, PROT_READ | PROT_WRITE | protection,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

SEPARATE void touch(long count)
{
    volatile char *pages = new_pages(count, 0);
    for (long i = 0; i < count; i++)
        pages[i * PAGE] = 1;
}

#define CALLER(name, call)   \
    SEPARATE void name(void) \
    {                        \
        call;                \
        AND_RETURN();        \
    }
#define SLEEP(milliseconds) \
    system_call(__NR_nanosleep, (long)&(struct timespec){0, (milliseconds)*1000000L}, 0, 0, 0, 0)

CALLER(load_index, touch(3))
CALLER(load_images, touch(12))
CALLER(open_album, load_images())
CALLER(in_child, touch(5))
CALLER(fault_in_kernel, system_call(__NR_getrandom, (long)new_pages(4, 0), 4L * PAGE, 0, 0, 0))
CALLER(wait_for_disk, SLEEP(30))
CALLER(wait_for_lock, SLEEP(10))
CALLER(wait_for_recorder, SLEEP(300)) // it reads generated code from the running process
CALLER(wait_for_input, system_call(__NR_read, 0, (long)&(char){0}, 1, 0, 0))
CALLER(spin, for (long i = 0; i < 60000000; i++) AND_RETURN())

SEPARATE void on_signal(int number)
{
    (void)number;
    touch(2);
    AND_RETURN();
}

SEPARATE void raise_signal(void)
{
    static const struct sigaction action = {
        .sa_handler = on_signal, .sa_flags = SA_RESTORER, .sa_restorer = return_from_signal};
    system_call(__NR_rt_sigaction, SIGUSR1, (long)&action, 0, sizeof action.sa_mask, 0);
    system_call(__NR_kill, system_call(__NR_getpid, 0, 0, 0, 0, 0), SIGUSR1, 0, 0, 0);
}

// The kernel's copy of the stack ends at the first page that was never touched.
SEPARATE void untouched_frame(void)
{
    volatile char buffer[8 * PAGE];
    buffer[0] = 1;
    touch(6);
    buffer[1] = buffer[0];
}

SEPARATE void start_child(void)
{
    if (system_call(__NR_fork, 0, 0, 0, 0, 0) == 0) {
        system_call(__NR_prctl, PR_SET_NAME, (long)"child", 0, 0, 0);
        in_child();
        system_call(__NR_exit, 0, 0, 0, 0, 0);
    }
    system_call(__NR_wait4, -1, 0, 0, 0, 0);
}

typedef void generated_code(long argument, long, long, void (*callback)(long));

SEPARATE generated_code *generate(const char *code, long size)
{
    volatile char *page = new_pages(1, PROT_EXEC);
    for (long i = 0; i < size; i++)
        page[i] = code[i];
    return (generated_code *)page;
}
#define GENERATE(code) generate(code, sizeof(code) - 1)

SEPARATE void call_generated(generated_code *code)
{
    char *pages = new_pages(7, 0);
    for (long i = 0; i < 7; i++)
        code((long)(pages + i * PAGE), 0, 0, touch);
    wait_for_recorder();
    AND_RETURN();
}

static void write_number(char *end, unsigned long number, unsigned base)
{
    for (; number; number /= base)
        *--end = "0123456789abcdef"[number % base];
}

// The script that records sees to it that a pid has four digits.
static long create_for_pid(char *path, long digits_at)
{
    write_number(path + digits_at + 4, system_call(__NR_getpid, 0, 0, 0, 0, 0), 10);
    return system_call(__NR_open, (long)path, CREATE, 0644, 0, 0);
}

static generated_code *announce_in_map(generated_code *code)
{
    char path[] = "/tmp/perf-0000.map", line[] = "000000000000 40 from_map\n";
    write_number(line + 12, (unsigned long)code, 16);
    system_call(__NR_write, create_for_pid(path, 10), (long)line, sizeof line - 1, 0, 0);
    return code;
}

static generated_code *announce_in_dump(generated_code *code)
{
    char path[] = "jit-0000.dump";
    struct timespec now = {0};
    system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0, 0);
    long time = now.tv_sec * 1000000000 + now.tv_nsec, file = create_for_pid(path, 4);
    struct {
        int magic, version, size, machine, padding, pid;
        long time, flags;
    } header = {0x4a695444, 1, sizeof header, 62, 0, 0, time, 0};
    struct {
        int kind, size;
        long time, thread, address, code_address, code_size, index;
        char name[10], code[6];
    } load = {.size = sizeof load,
              .time = time,
              .address = (long)code,
              .code_address = (long)code,
              .code_size = sizeof load.code,
              .name = "from_dump"};
    system_call(__NR_write, file, (long)&header, sizeof header, 0, 0);
    system_call(__NR_write, file, (long)&load, sizeof load, 0, 0);
    system_call(__NR_mmap, 0, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file);
    return code;
}

// movb $1, (%rdi); ret
#define LEAF "\xc6\x07\x01\xc3"
// sub $8, %rsp; call *%rcx; add $8, %rsp; ret
#define PYTHON_TRAMPOLINE "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"
// push %rbp; mov %rsp, %rbp; call the code after this; pop %rbp; ret
#define WITH_FRAME_POINTER "\x55\x48\x89\xe5\xe8\x07\0\0\0\x5d\xc3\0\0\0\0\0"
// sub $24, %rsp; mov %rbp, 16(%rsp); movb $1, (%rdi); add $24, %rsp; ret
#define HOTSPOT_LEAF "\x48\x81\xec\x18\0\0\0\x48\x89\x6c\x24\x10\xc6\x07\x01\x48\x83\xc4\x18\xc3"

void run(const char *work)
{
    wait_for_input();
    switch (work ? work[0] : 0) {
    case 'c': // clock
        spin();
        break;
    case 'g': // generated
        call_generated(announce_in_map(GENERATE(LEAF)));
        call_generated(announce_in_dump(GENERATE(LEAF)));
        break;
    case 'p': { // python
        generated_code *trampoline = GENERATE(PYTHON_TRAMPOLINE);
        // As Python does. The recorder looks at the code when it learns of this.
        system_call(__NR_mprotect, (long)trampoline, PAGE, PROT_READ | PROT_EXEC, 0, 0);
        announce_in_map(trampoline)(7, 0, 0, touch);
        wait_for_recorder();
        break;
    }
    case 'j': // java
        system_call(__NR_mmap, 0, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                    system_call(__NR_open, (long)"libjvm.so", CREATE, 0644, 0, 0));
        call_generated(announce_in_map(GENERATE(WITH_FRAME_POINTER HOTSPOT_LEAF)));
        break;
    default:
        load_index();
        open_album();
        raise_signal();
        untouched_frame();
        fault_in_kernel();
        start_child();
        wait_for_disk();
        wait_for_lock();
    }
    wait_for_input();
    system_call(__NR_exit, 0, 0, 0, 0, 0);
}

#endif
