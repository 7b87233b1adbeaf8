// SPDX-License-Identifier: GPL-3.0-or-later
// Each case_ function reaches, by a call through a pointer, a function that faults on a fresh page.
// For x86-64.
#include <dlfcn.h>
#include <stdint.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline, used))
#else
#define FUNCTION __attribute__((noipa, used))
#endif
#define HIDDEN __attribute__((visibility("hidden")))

typedef void function(char *page);

static volatile int trail; // keeps the functions from being merged
static volatile int is_true = 1;
static function *volatile hook;

#define TOUCH(name)                       \
    FUNCTION HIDDEN void name(char *page) \
    {                                     \
        *page = (char)__COUNTER__;        \
    }

#define JUMP(name, callee)                \
    FUNCTION HIDDEN void name(char *page) \
    {                                     \
        trail = __COUNTER__;              \
        callee(page);                     \
    }

#define TAKE(name) __attribute__((used)) static function *volatile pointer_to_##name = name;

// The pointer is gone by the time of the fault.
#define CASE(name, pointer)                      \
    FUNCTION static void case_##name(char *page) \
    {                                            \
        hook = (pointer);                        \
        hook(page);                              \
        trail = 0;                               \
    }

#define BEGIN(name) \
    ".globl " #name "; .hidden " #name "; .type " #name ", @function; " #name ": .cfi_startproc\n"
#define END(name) ".cfi_endproc; .size " #name ", . - " #name "\n"
#define ASSEMBLY(text) __asm__(".pushsection .text\n" text ".popsection");
// More than a near jump spans.
#define FILLER(name) BEGIN(name) ".fill 5000, 1, 0x90; ret\n" END(name)

// The addresses of these touch_ functions are never taken.

TOUCH(touch_only)
JUMP(only, touch_only)
CASE(only, only)

TOUCH(touch_shared)
JUMP(shared, touch_shared)
JUMP(left, shared)
JUMP(right, shared)
TAKE(right)
CASE(shared, left)

// No pointer leads to the other function that jumps there.
TOUCH(touch_rival)
JUMP(called_directly, touch_rival)
JUMP(rival, touch_rival)
CASE(rival, rival)

TOUCH(touch_onward)
JUMP(onward, touch_onward)
JUMP(dispatch, hook)
FUNCTION static void case_jump(char *page)
{
    hook = onward;
    dispatch(page);
    trail = 0;
}

FUNCTION __attribute__((cold)) static void warn(void)
{
    trail = 1;
}

TOUCH(touch_cold)
FUNCTION static void with_cold_part(char *page)
{
    if (!is_true)
        warn();
    touch_cold(page);
}
JUMP(before_cold, with_cold_part)
CASE(cold, before_cold)

function far, touch_far;
ASSEMBLY(BEGIN(far) "jmp touch_far\n" END(far) FILLER(filler)
             BEGIN(touch_far) "movb $1, (%rdi); ret\n" END(touch_far))
CASE(far, far)

// Each of these has one function that jumps to it, but is entered in another way.

#define DECOY(name)                  \
    JUMP(decoy_##name, touch_##name) \
    TAKE(decoy_##name)
#define TOUCH_WITH_DECOY(name) TOUCH(touch_##name) DECOY(name)

TOUCH_WITH_DECOY(code)
CASE(code, touch_code)

TOUCH_WITH_DECOY(data)
TAKE(touch_data)
CASE(data, pointer_to_touch_data)

TOUCH_WITH_DECOY(packed)
static volatile struct __attribute__((packed, aligned(8))) {
    char tag;
    function *pointer;
} packed = {1, touch_packed};
CASE(packed, packed.pointer)

FUNCTION void touch_export(char *page)
{
    *page = -1;
}
DECOY(export)
CASE(export, (function *)dlsym(RTLD_DEFAULT, "touch_export"))

// As the large code model takes an address.
TOUCH_WITH_DECOY(large)
function *take_large(void);
ASSEMBLY(
    BEGIN(take_large) "lea _GLOBAL_OFFSET_TABLE_(%rip), %rdx; movabs $touch_large@GOTOFF, %rax\n"
                      "add %rdx, %rax; ret\n" END(take_large))
CASE(large, take_large())

static function *add(const volatile void *base, int32_t distance)
{
    return (function *)((uintptr_t)base + distance);
}

TOUCH_WITH_DECOY(table)
TOUCH_WITH_DECOY(relative)
TOUCH_WITH_DECOY(inline_table)
HIDDEN extern const volatile int32_t table[], relative[], inline_table[];
__asm__(".pushsection .rodata; .balign 4\n"
        "relative: .long 0, decoy_relative - ., touch_relative - .\n"
        "table: .long decoy_table - table, touch_table - table\n"
        ".popsection");
ASSEMBLY(".balign 4; inline_table: .long decoy_inline_table - inline_table, touch_inline_table - "
         "inline_table\n")
CASE(table, add(table, table[is_true]))
CASE(relative, add(&relative[2 * is_true], relative[2 * is_true]))
CASE(inline_table, add(inline_table, inline_table[is_true]))

// The pointer leads to a function that gets there in a way that is easy to overlook.
#define ENTERED_BY(name, before, inside)                                                   \
    function touch_##name, enter_##name;                                                   \
    ASSEMBLY(before BEGIN(touch_##name) inside "movb $1, (%rdi); ret\n" END(touch_##name)) \
    DECOY(name)                                                                            \
    CASE(name, enter_##name)

ENTERED_BY(short,
           BEGIN(enter_short) "xor %eax, %eax; jz 1f; ret\n" END(enter_short)
               BEGIN(spacer) "ret\n" END(spacer),
           "1:")
ENTERED_BY(branch,
           BEGIN(enter_branch) "xor %eax, %eax; jz 1f; ret\n" END(enter_branch)
               FILLER(second_filler),
           "nop; 1:")
ENTERED_BY(running_on,
           BEGIN(enter_running_on) "xor %eax, %eax\n" END(enter_running_on) "nop; nop\n", "")
ENTERED_BY(middle, BEGIN(second_spacer) "ret\n" END(second_spacer),
           "nop; .globl enter_middle; .hidden enter_middle; .set enter_middle, .\n")

// As with split stacks, the function has the rest of itself called.
function touch_split;
ASSEMBLY(BEGIN(more_stack) "mov (%rsp), %rax; inc %rax; call *%rax; ret\n" END(more_stack)
             BEGIN(touch_split) "call more_stack; ret; movb $1, (%rdi); ret\n" END(touch_split))
DECOY(split)
FUNCTION static void case_split(char *page)
{
    touch_split(page);
    trail = 0;
}

// The last four bytes of this direct call also make one through a pointer.
function call_ambiguous, touch_ambiguous;
ASSEMBLY(BEGIN(call_ambiguous) "call touch_ambiguous; nop; ret\n" END(call_ambiguous)
             BEGIN(third_filler) ".fill 0x54ff - 3, 1, 0x90; ret\n" END(third_filler)
                 BEGIN(touch_ambiguous) "movb $1, (%rdi); ret\n" END(touch_ambiguous))
DECOY(ambiguous)
TAKE(call_ambiguous)
CASE(ambiguous, call_ambiguous)

// Here only a register says which function was entered.

TOUCH(touch_taken)
TAKE(touch_taken)
JUMP(in_register, touch_taken)
JUMP(not_entered, touch_taken)
TAKE(not_entered)

FUNCTION static void saves_registers(char *page)
{
    __asm__ volatile("mov %0, %%rbx; mov %0, %%r13" : : "r"(not_entered) : "rbx", "r13");
    touch_taken(page);
    trail = 2;
}
TAKE(saves_registers)
JUMP(before_saving, saves_registers)

#define CALL_REGISTER(name, reg, before_call)                                                 \
    void name(char *page, function *pointer, function *other);                                \
    ASSEMBLY(BEGIN(name) "push %" reg "; .cfi_def_cfa_offset 16; .cfi_offset %" reg ", -16\n" \
                         "mov %rsi, %" reg "; " before_call "call *%" reg "\n"                \
                         "pop %" reg "; .cfi_def_cfa_offset 8; ret\n" END(name))
CALL_REGISTER(call_rbx, "rbx", "")
CALL_REGISTER(call_r13, "r13", "")
CALL_REGISTER(call_rbp, "rbp", "")
// The byte before the call is the one that would make it call r13.
CALL_REGISTER(
    call_after_41, "rbp",
    "push %r13; .cfi_def_cfa_offset 24; .cfi_offset %r13, -24; mov %rdx, %r13; mov $0x41, %al\n"
    "call *%rbp; pop %r13; pop %rbp; .cfi_def_cfa_offset 8; ret\n")

// As in a language that preserves no registers.
void call_unsaved(char *page, function *pointer, function *other);
function touch_unsaved, decoy_unsaved;
ASSEMBLY(BEGIN(call_unsaved) "push %rbx; .cfi_def_cfa_offset 16; mov %rsi, %rbx; call *%rbx\n"
                             "pop %rbx; .cfi_def_cfa_offset 8; ret\n" END(call_unsaved)
                                 BEGIN(touch_unsaved) "mov %rdx, %rbx; movb $1, (%rdi); ret\n" END(
                                     touch_unsaved))
DECOY(unsaved)

#define REGISTER_CASE(name, caller, pointer, other) \
    FUNCTION static void case_##name(char *page)    \
    {                                               \
        caller(page, pointer, other);               \
        trail = 0;                                  \
    }
REGISTER_CASE(rbx, call_rbx, in_register, 0)
REGISTER_CASE(r13, call_r13, in_register, 0)
REGISTER_CASE(rbp, call_rbp, in_register, 0)
REGISTER_CASE(saved_rbx, call_rbx, before_saving, 0)
REGISTER_CASE(saved_r13, call_r13, before_saving, 0)
REGISTER_CASE(after_41, call_after_41, touch_taken, not_entered)
REGISTER_CASE(unsaved, call_unsaved, touch_unsaved, decoy_unsaved)

// clang-format off
#define CASES(X)                                                                                  \
    X(only) X(shared) X(rival) X(jump) X(cold) X(far) X(code) X(data) X(packed) X(export) X(table) \
    X(relative) X(inline_table) X(short) X(branch) X(running_on) X(middle) X(split) X(rbx) X(r13) \
    X(rbp) X(saved_rbx) X(saved_r13) X(after_41) X(unsaved) X(ambiguous) X(large)
// clang-format on

// The second round finds the unwinder's caches filled.
int main(void)
{
    static _Alignas(4096) char pages[64][4096];
    unsigned count = 0;
#define RUN(name) case_##name(pages[count++]);
    for (int round = 0; round <= is_true; round++) {
        CASES(RUN)
    }
    return 0;
}
