// SPDX-License-Identifier: GPL-3.0-or-later
// Faults on fresh pages in fibers that are made by hand, and then beneath damaged frames that look
// much like theirs. Build it with -fno-stack-protector.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum {
    PAGE = 64 << 10, // the largest
    FAULTS = 8,
};

// Jumps to `entry` on another stack. `link` stands in for its return address, unless it is -1.
_Noreturn void enter(void *top, void (*entry)(void), uintptr_t link, void (*argument)(void));
// Both call `argument`. The second has the CFI of an ordinary function.
void bare_trampoline(void), described_trampoline(void);

#ifdef __aarch64__
#define ENTER "mov sp, x0; mov x29, xzr; mov x30, x2; mov x19, x3; br x1"
#define TRAMPOLINE "mov x0, x20; blr x19; brk #0"
#else
#define ENTER                                                                                  \
    "mov %rdi, %rsp; xor %ebp, %ebp; mov %rcx, %rbx; cmp $-1, %rdx; je 1f; push %rdx; 1: jmp " \
    "*%rsi"
#define TRAMPOLINE "mov %r12, %rdi; call *%rbx; ud2"
#endif
#define FUNCTION(name, body) \
    ".type " #name ", %function\n" #name ":" body "\n.size " #name ", . - " #name "\n"
__asm__(".pushsection .text\n" FUNCTION(enter, ENTER) FUNCTION(bare_trampoline, TRAMPOLINE)
            FUNCTION(described_trampoline,
                     ".cfi_startproc;" TRAMPOLINE "; .cfi_endproc") ".popsection");

static char *fresh(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static char *pages;

FRAME static void fault(void)
{
    for (int i = 0; i < FAULTS; i++)
        ((volatile char *)pages)[i * PAGE] = 1;
}

FRAME static void never_returns(void)
{
    fault();
    _exit(0);
}

static volatile int goes_on;

FRAME static void may_return(void)
{
    fault();
    if (!goes_on)
        _exit(0);
}

// The compiler gives these a frame record, in which the return address is the second word.
#define WIPE(size) memset((void **)__builtin_frame_address(0) + 1, 0, size)
static volatile size_t word = sizeof(void *), plenty = 1024;

FRAME static void damaged_callback(void)
{
    WIPE(word);
    fault();
    _exit(0);
}

FRAME static void wiped_callee(void)
{
    WIPE(plenty);
    fault();
    _exit(0);
}

static void (*volatile callback)(void) = damaged_callback, (*volatile taken)(void);

// So that a wipe ends within the stack.
FRAME static void make_room(int argc, char **argv)
{
    char *words[4096 + 1] = {argv[0], argv[1]};
    for (int i = 2; argc == 2 && i < 4096; i++)
        words[i] = "";
    if (argc == 2)
        execv(argv[0], words);
}

int main(int argc, char **argv)
{
    make_room(argc, argv);
    pages = fresh(FAULTS * PAGE);
    char *top = fresh(2 * PAGE) + PAGE; // the page above is never touched
    const char *shape = argv[1];
    if (!strcmp(shape, "zero"))
        enter(top, never_returns, 0, NULL);
    if (!strcmp(shape, "zero-in-heap"))
        enter((char *)memset(malloc(2 * PAGE), 1, 2 * PAGE) + PAGE, may_return, 0, NULL);
    if (!strcmp(shape, "abort"))
        enter(top, may_return, (uintptr_t)abort, NULL);
    if (!strcmp(shape, "bare-trampoline"))
        enter(top, bare_trampoline, -1, never_returns);
    if (!strcmp(shape, "described-trampoline"))
        enter(top - 64, described_trampoline, -1, never_returns);
    if (!strcmp(shape, "garbage"))
        enter(top, never_returns, 0x41414141, NULL);
    if (!strcmp(shape, "damaged-callback"))
        callback();
    taken = wiped_callee;
    if (!strcmp(shape, "wiped-callee"))
        wiped_callee();
    WIPE(plenty);
    fault();
    _exit(0);
}
