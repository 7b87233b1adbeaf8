// SPDX-License-Identifier: GPL-3.0-or-later
// Walks from every instruction of code that is laid out like a JVM's: compiled methods without a
// frame pointer, an interpreter, and the adapters between them. The processor's trap flag does the
// stepping, and each function has one caller, so the true chain is known.
#include "unit.h"
#include "unwind/arch/registers.h"
#include "unwind/unspool.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#ifdef __x86_64__

// It fills its frames with the word in %rsi, as if that had been left there.
#define FILL(words) ".set at, 0; .rept " #words "; mov %rsi, at(%rsp); .set at, at + 8; .endr;"
#define FUNCTION(name) ".fill 8, 1, 0xcc; .balign 32, 0xcc; " #name ":"
// clang-format off
__asm__(".pushsection .text\n"
        "run_stepped: push %rbp; mov %rsp, %rbp; mov %rdi, %rsp;"
        "  pushf; orl $0x100, (%rsp); popf; call stub; pushf; andl $~0x100, (%rsp); popf;"
        "  leave; ret\n"
        FUNCTION(stub) "push %rbp; mov %rsp, %rbp; push %r13; push %rbx; call outer;"
        "  pop %rbx; pop %r13; pop %rbp; ret\n"
        FUNCTION(outer) "push %rbp; sub $96, %rsp;" FILL(12) "mov $12345, %ebp; call to_interpreter;"
        "  add $96, %rsp; pop %rbp; ret\n"
        FUNCTION(to_interpreter) "pop %rax; mov %rsp, %r13; sub $24, %rsp; mov %rax, (%rsp);"
        "  lea interpreter(%rip), %rcx; jmp *%rcx\n"
        FUNCTION(interpreter) "pop %rax; push $0; push $0; push %rax; push %rbp; mov %rsp, %rbp;"
        "  push %r13; push $0; push $0; lea 3f(%rip), %r10; bswap %r10; bswap %r10; jmp *%r10;"
        "  .fill 8, 1, 0xcc; 1: mov -16(%rbp), %rsp; lea 2f(%rip), %r10; jmp *%r10;"
        "2: mov -8(%rbp), %rbx; leave; pop %r13; mov %rbx, %rsp; push %r13; ret;"
        "3: lea to_compiled(%rip), %rcx; lea 1b(%rip), %rbx; push %rbx;"
        "  lea 8(%rsp), %r13; mov %r13, -16(%rbp); leaving: jmp *%rcx;"
        "to_compiled: mov (%rsp), %rax; and $-16, %rsp; push %rax; lea no_return(%rip), %r11;"
        "  jmp *%r11\n"
        FUNCTION(no_return) "push %rbp; sub $32, %rsp;" FILL(4) "call leaf; stale_address:"
        "  add $32, %rsp; pop %rbp; pop %rdx; last_jump: jmp *%rdx\n"
        FUNCTION(leaf) "sub $24, %rsp; mov %rbp, 16(%rsp); mov $7, %ebp; mov 16(%rsp), %rbp;"
        "  add $24, %rsp; ret\n"
        FUNCTION(end_of_code) ".popsection");
// clang-format on
void run_stepped(void *stack_top, const void *stale_word);
extern const uint8_t stub[], outer[], to_interpreter[], interpreter[], leaving[], no_return[],
    leaf[], end_of_code[], stale_address[], last_jump[];

enum {
    STACK_WORDS = 128,
    MAX_STEPS = 200,
    PIECE_BYTES = 32, // so that many instructions lie across two
};

// An adapter, and the jump to it, stand in the place of the method that they enter.
static int depth_at(uint64_t address)
{
    const uint8_t *const starts[] = {stub, outer, to_interpreter, leaving, leaf, end_of_code};
    for (int depth = 0; depth + 1 < (int)(sizeof starts / sizeof *starts); depth++)
        if (address >= (uintptr_t)starts[depth] && address < (uintptr_t)starts[depth + 1])
            return depth;
    return -1;
}

// This is the handler's own stack too, so that it finds the rest by its context.
struct stepping {
    uint8_t handlers_stack[1 << 17];
    _Alignas(16) uint64_t stack[STACK_WORDS];
    size_t count;
    struct step {
        greg_t registers[NGREG];
        uint64_t stack[STACK_WORDS];
    } steps[MAX_STEPS];
};

static void on_trap(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                    void *argument)
{
    const ucontext_t *context = argument;
    struct stepping *stepping = context->uc_stack.ss_sp;
    if (depth_at(context->uc_mcontext.gregs[REG_RIP]) < 0 || stepping->count == MAX_STEPS)
        return;
    struct step *step = &stepping->steps[stepping->count++];
    memcpy(step->registers, context->uc_mcontext.gregs, sizeof step->registers);
    memcpy(step->stack, stepping->stack, sizeof step->stack);
}

static struct stepping *step_through(const void *stale_word)
{
    struct stepping *stepping = calloc(1, sizeof *stepping);
    stack_t ours = {.ss_sp = stepping, .ss_size = sizeof stepping->handlers_stack}, former;
    sigaltstack(&ours, &former);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    run_stepped(stepping->stack + STACK_WORDS, stale_word);
    sigaltstack(&former, NULL);
    return stepping;
}

static bool find_mapping(__attribute__((unused)) void *context, uint64_t address,
                         struct unspool_mapping *mapping)
{
    *mapping = (struct unspool_mapping){(uintptr_t)stub, (uintptr_t)end_of_code,
                                        .absence = UNSPOOL_STOP_NO_INFO};
    return depth_at(address) >= 0;
}

static bool find_code(__attribute__((unused)) void *context, uint64_t address,
                      struct unspool_code *code)
{
    address -= address % PIECE_BYTES;
    *code = (struct unspool_code){address, (const void *)(uintptr_t)address, PIECE_BYTES,
                                  .id = address};
    return depth_at(address) >= 0;
}

// Fails at a false frame. Returns whether the chain reaches the stub.
static bool walk_step(struct unspool_walker *walker, const struct stepping *stepping,
                      const struct step *step)
{
    static const uint8_t by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15};
    size_t unused = step->registers[REG_RSP] - (uintptr_t)stepping->stack;
    struct unspool_sample sample = {.size = sizeof sample,
                                    .arch = UNSPOOL_ARCH_X86_64,
                                    .ip = step->registers[REG_RIP],
                                    .known_registers = UINT16_MAX,
                                    .stack = (const uint8_t *)step->stack + unused,
                                    .stack_size = sizeof step->stack - unused,
                                    .generated_frames = UNSPOOL_LAYOUT_SAVES_FRAME_POINTER,
                                    .find_code = find_code};
    for (size_t i = 0; i < sizeof by_dwarf_number; i++)
        sample.registers[i] = step->registers[by_dwarf_number[i]];
    const struct unspool_space space = {sizeof space, 1, .find = find_mapping};
    uint64_t addresses[16];
    uint8_t methods[16];
    struct unspool_trace trace = {addresses, methods, .capacity = 16};
    unspool_walk(walker, &space, &sample, &trace);
    int depth = depth_at(sample.ip);
    for (size_t i = 0; i < trace.count; i++)
        if (depth_at(addresses[i]) != depth - (int)i)
            fail_msg("frame %zu is false at stub+%#tx", i,
                     (ptrdiff_t)(sample.ip - (uintptr_t)stub));
    return trace.count == (size_t)depth + 1;
}

// Only a sample in the interpreter, in an adapter or at a jump through a register may be cut short.
// Returns how many are.
static size_t walk_all_steps(const void *stale_word)
{
    struct stepping *stepping = step_through(stale_word);
    struct unspool_walker *walker = unspool_walker_new();
    size_t cut = 0;
    assert_in_range(stepping->count, 70, MAX_STEPS - 1);
    for (size_t i = 0; i < stepping->count; i++) {
        uintptr_t ip = stepping->steps[i].registers[REG_RIP];
        if (walk_step(walker, stepping, &stepping->steps[i]))
            continue;
        if (ip != (uintptr_t)last_jump)
            assert_in_range(ip, (uintptr_t)to_interpreter, (uintptr_t)no_return - 1);
        cut++;
    }
    unspool_walker_free(walker);
    free(stepping);
    return cut;
}

static void compiled_code_has_its_whole_chain(__attribute__((unused)) void **state)
{
    assert_in_range(walk_all_steps(NULL), 0, 20);
}

static void stale_return_addresses_give_no_false_frame(__attribute__((unused)) void **state)
{
    walk_all_steps(stale_address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_code_has_its_whole_chain),
        cmocka_unit_test(stale_return_addresses_give_no_false_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void it_needs_x86_64(__attribute__((unused)) void **state)
{
    skip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_needs_x86_64)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
