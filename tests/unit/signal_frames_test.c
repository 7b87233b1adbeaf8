// SPDX-License-Identifier: GPL-3.0-or-later
// The states through which the kernel takes a thread's registers, to and from a signal handler.
#include "unit.h"

#include "stacks/signal_frames.h"
#include "unwind/arch/registers.h"

enum {
    INTERRUPTED = 0x1000,
    CALLER = 0x2000,
    HANDLER = 0x3000,
    RESTORER = 0x4000,
    IN_SIGRETURN = RESTORER + 8,
    FRAME = 0x70000,
    OLD_SP = FRAME + 4096,
    STACK_WORDS = 80,
};

static bool is_mixed(struct unspool_sample sample, uint64_t ip, const uint64_t *stack)
{
    sample.ip = ip;
    sample.stack = stack;
    sample.stack_size = STACK_WORDS * sizeof *stack;
    uint64_t addresses[] = {ip - (ip == IN_SIGRETURN), CALLER};
    return registers_are_half_replaced(&sample,
                                       &(struct unspool_trace){.addresses = addresses, .count = 2});
}

static const uint64_t old_stack[STACK_WORDS] = {CALLER};

static void on_x86_64(__attribute__((unused)) void **state)
{
    const uint64_t frame[STACK_WORDS + 1] = {RESTORER, [22] = INTERRUPTED, [24] = 0x33};
    struct unspool_sample sample = {.arch = UNSPOOL_ARCH_X86_64, .registers[X86_64_SP] = OLD_SP};
    assert_false(is_mixed(sample, INTERRUPTED, old_stack));
    assert_true(is_mixed(sample, IN_SIGRETURN, old_stack));
    sample.registers[X86_64_DX] = FRAME + 8;
    sample.registers[X86_64_SI] = FRAME + 312;
    assert_true(is_mixed(sample, HANDLER, old_stack));
    sample.registers[X86_64_SP] = FRAME;
    assert_true(is_mixed(sample, INTERRUPTED, frame));
    assert_false(is_mixed(sample, HANDLER, frame));
    assert_false(is_mixed(sample, IN_SIGRETURN, frame + 1));
    assert_true(is_mixed(sample, INTERRUPTED, frame + 1));
}

static void on_an_alternate_stack(__attribute__((unused)) void **state)
{
    struct unspool_sample sample = {.arch = UNSPOOL_ARCH_X86_64,
                                    .registers = {[X86_64_SP] = OLD_SP, [X86_64_DI] = 10}};
    const uint64_t callers_array[STACK_WORDS] = {CALLER, [52] = OLD_SP};
    const uint64_t contexts[] = {OLD_SP - 0x40000, OLD_SP + 0x40000, OLD_SP + 256};
    for (size_t i = 0; i < sizeof contexts / sizeof *contexts; i++) {
        sample.registers[X86_64_DX] = contexts[i];
        sample.registers[X86_64_SI] = contexts[i] + 304;
        assert_true(is_mixed(sample, HANDLER, callers_array));
    }
    // The handler is running, and has not touched its arguments yet.
    const uint64_t handlers_frame[STACK_WORDS] = {[31] = RESTORER, [52] = OLD_SP + 0x40000};
    assert_false(is_mixed(sample, HANDLER, handlers_frame));
}

static void on_aarch64(__attribute__((unused)) void **state)
{
    const uint64_t frame[STACK_WORDS] = {[69] = CALLER, [71] = INTERRUPTED, [74] = 0x21046508001};
    struct unspool_sample sample = {.arch = UNSPOOL_ARCH_AARCH64,
                                    .registers = {[AARCH64_SP] = OLD_SP, [AARCH64_LR] = CALLER}};
    assert_false(is_mixed(sample, INTERRUPTED, old_stack));
    assert_true(is_mixed(sample, IN_SIGRETURN, old_stack));
    sample.registers[AARCH64_FP] = OLD_SP - 16;
    assert_true(is_mixed(sample, HANDLER, old_stack));
    sample.registers[AARCH64_SP] = FRAME;
    assert_true(is_mixed(sample, INTERRUPTED, frame));
    assert_true(is_mixed(sample, HANDLER, frame));
    assert_false(is_mixed(sample, IN_SIGRETURN, frame));
    sample.registers[AARCH64_LR] = RESTORER;
    assert_false(is_mixed(sample, HANDLER, frame));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_x86_64),
                                       cmocka_unit_test(on_an_alternate_stack),
                                       cmocka_unit_test(on_aarch64)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
