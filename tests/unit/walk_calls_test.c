// SPDX-License-Identifier: GPL-3.0-or-later
// The call between two frames: its tail calls, and what happens when it cannot have been made.
#include "toy_test.h"
#include "unwind/calls/call_site.h"

#define PLAIN BYTES(DW_CFA_nop)
#define RETPOLINE 0xe8, 7, 0, 0, 0, 0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb, 0xf9

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
};

static void put(struct toy *toy, uint64_t address, const uint8_t *bytes, size_t size)
{
    memcpy(&toy->file[address - TOY_BASE], bytes, size);
}

// Returns the address after the instruction.
static uint64_t put_branch(struct toy *toy, uint64_t address, uint8_t opcode, uint64_t target)
{
    uint32_t distance = target - (address + 5);
    put(toy, address, &opcode, 1);
    put(toy, address + 1, (const uint8_t *)&distance, sizeof distance);
    return address + 5;
}

TEST(tail_calls_are_given_on_request_and_take_room)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf = toy_add_function(toy, PLAIN), inner = toy_add_function(toy, PLAIN);
    uint64_t outer = toy_add_function(toy, PLAIN), caller = toy_add_function(toy, PLAIN);
    uint64_t in_root = toy_call_in(toy, toy_add_root(toy));
    put_branch(toy, inner + 3, JUMP, leaf);
    put_branch(toy, outer, JUMP, inner);
    toy_store(toy, 0, put_branch(toy, caller, CALL, outer));
    toy_store(toy, 8, in_root);
    assert_walk(toy, ROOT, leaf, caller + 4, in_root - 1);

    toy->sample.wants_tail_calls = true;
    assert_walk(toy, ROOT, leaf, inner + 7, outer + 4, caller + 4, in_root - 1);
    assert_int_equal(toy->methods[2], UNSPOOL_METHOD_TAIL_CALL);
    assert_int_equal(toy->methods[3], UNSPOOL_METHOD_CFI);
    assert_stack_pointers(toy, TOY_STACK, 0, 0, TOY_STACK + 8, TOY_STACK + 16);
    toy->sample.event_ip = leaf;
    assert_walk(toy, ROOT, leaf, inner + 7, outer + 4, caller + 4, in_root - 1);
    toy->sample.event_ip = 0;
    toy->trace.capacity = 3;
    assert_walk(toy, TOO_DEEP, leaf, inner + 7, outer + 4);
    toy->trace.capacity = 2;
    assert_walk(toy, TOO_DEEP, leaf, inner + 7);
}

TEST(a_jump_into_shared_code_or_a_cold_part_is_no_call)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t cold = toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 16));
    uint64_t host = toy_add_function(toy, PLAIN), guest = toy_add_function(toy, PLAIN);
    uint64_t root = toy_add_root(toy);
    put_branch(toy, put_branch(toy, guest, JUMP, host + 8), JUMP, cold);
    toy_store(toy, 0, put_branch(toy, root, CALL, guest));
    toy_store(toy, 8, root + 5);
    toy->sample.wants_tail_calls = true;
    assert_walk(toy, ROOT, host + 8, root + 4);
    assert_walk(toy, ROOT, cold, root + 4);
}

// As when a debugger or a hot patch has put a jump into a function, which its file does not show.
TEST(a_caller_that_the_code_rules_out_needs_analysis_to_agree)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t patched = toy_add_function(toy, PLAIN), returns = toy_add_function(toy, PLAIN);
    uint64_t traps = toy_add_function(toy, PLAIN), root = toy_add_root(toy);
    put(toy, returns, BYTES(0xc3));
    toy_store(toy, 0, put_branch(toy, root, CALL, patched));
    assert_walk(toy, ROOT, returns, root + 4);
    assert_walk(toy, BAD_ADDRESS, traps);
}

TEST(a_retpoline_leads_to_its_caller_at_every_instruction)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t jump = toy_add_function(toy, PLAIN), back = toy_add_function(toy, PLAIN);
    uint64_t inlined = toy_add_function(toy, PLAIN), root = toy_add_root(toy);
    put(toy, jump, BYTES(RETPOLINE, 0x48, 0x89, 0x04, 0x24, 0xc3));       // mov %rax, (%rsp); ret
    put(toy, back, BYTES(RETPOLINE, 0x48, 0x8d, 0x64, 0x24, 0x08, 0xc3)); // lea 8(%rsp), %rsp; ret
    put(toy, inlined, BYTES(0xeb, 17, RETPOLINE, 0x48, 0x89, 0x04, 0x24, 0xc3));
    put_branch(toy, inlined + 19, CALL, inlined + 2);
    // Whichever slot is read, it holds a return address that passes every check.
    for (unsigned slot = 0; slot < 3; slot++)
        toy_store(toy, 8 * slot, toy_call_before(toy, root + 8 + 8 * slot));
    const struct {
        uint64_t address, slot;
    } steps[] = {{jump, 0},        {jump + 12, 1},    {jump + 16, 1},
                 {back, 0},        {back + 12, 1},    {back + 17, 0},
                 {inlined + 2, 1}, {inlined + 14, 2}, {inlined + 18, 2}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        assert_walk(toy, ROOT, steps[i].address, root + 7 + 8 * steps[i].slot);
}

// adrp x0, 0; ldr x1, [x0, #16]; blr x1
TEST(a_call_through_the_got_of_aarch64_counts_only_if_no_jump_joins_it)
{
    const uint32_t call[] = {0x90000000, 0xf9400801, 0xd63f0020}, back_two = 0x17fffffe;
    for (int is_joined = 0; is_joined < 2; is_joined++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
        uint64_t function = toy_add_function(toy, PLAIN);
        put(toy, function, (const uint8_t *)call, sizeof call);
        if (is_joined)
            put(toy, function + 16, (const uint8_t *)&back_two, sizeof back_two);
        toy_open(toy);
        struct branch found = module_call_before(toy->module, TOY_CODE + sizeof call);
        assert_int_equal(found.kind, is_joined ? BRANCH_INDIRECT : BRANCH_SLOT);
        assert_int_equal(found.to, is_joined ? 0 : TOY_CODE + 16);
    }
}

// ldr x3, [sp, #24]; blr x3; and then add x0, sp, #32 or #16
TEST(a_spilled_pointer_on_aarch64_counts_unless_its_slot_may_escape)
{
    for (uint32_t escapes = 0; escapes < 2; escapes++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
        uint64_t leaf = toy_add_function(toy, PLAIN), entered = toy_add_function(toy, PLAIN);
        uint64_t root = toy_add_root(toy);
        const uint32_t call[] = {0xf9400fe3, 0xd63f0060, 0x910003e0 | (32 - 16 * escapes) << 10};
        const uint32_t jump_to_leaf = 0x18000000 - (TOY_FUNCTION_SIZE + 4) / 4;
        put(toy, root, (const uint8_t *)call, sizeof call);
        put(toy, entered + 4, (const uint8_t *)&jump_to_leaf, sizeof jump_to_leaf);
        toy_store(toy, 24, entered);
        toy_set_register(toy, AARCH64_LR, root + 8);
        toy->sample.wants_tail_calls = true;
        if (escapes)
            assert_walk(toy, ROOT, leaf, root + 7);
        else
            assert_walk(toy, ROOT, leaf, entered + 7, root + 7);
    }
}

// call *-8(%rbp), or with a prefix call *-8(%r13)
TEST(a_call_through_a_slot_beneath_the_frame_pointer_shows_what_was_entered)
{
    for (int has_prefix = 0; has_prefix < 2; has_prefix++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        uint64_t leaf = toy_add_function(toy, PLAIN), entered = toy_add_function(toy, PLAIN);
        uint64_t caller = toy_add_function(toy, BYTES(DW_CFA_advance_loc + 4, DW_CFA_def_cfa,
                                                      X86_64_BP, 16, DW_CFA_offset + X86_64_BP, 2));
        uint64_t in_root = toy_call_in(toy, toy_add_root(toy));
        put_branch(toy, entered, JUMP, leaf);
        put(toy, caller, BYTES(0x55, 0x48, 0x89, 0xe5)); // push %rbp; mov %rsp, %rbp
        put(toy, caller + 4, BYTES(has_prefix ? 0x41 : 0x90, 0xff, 0x55, 0xf8));
        toy_store(toy, 0, caller + 8);
        toy_store(toy, 8, entered);
        toy_store(toy, 24, in_root);
        toy_set_register(toy, X86_64_BP, TOY_STACK + 16);
        toy->sample.wants_tail_calls = true;
        if (has_prefix)
            assert_walk(toy, ROOT, leaf, caller + 7, in_root - 1);
        else
            assert_walk(toy, ROOT, leaf, entered + 4, caller + 7, in_root - 1);
    }
}

// The fast path remembers where its last 64 frames were, so the deepest stack takes a second walk.
TEST(a_pointer_in_a_register_is_found_however_far_down_it_was_saved)
{
    const size_t depths[] = {1, 2, 63, 64, 65, 100};
    for (size_t i = 0; i < 2 * (sizeof depths / sizeof *depths); i++) {
        size_t depth = depths[i / 2], is_saved = i % 2;
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        const uint8_t saves[] = {DW_CFA_def_cfa_offset, 16, DW_CFA_offset + X86_64_BX, 2};
        uint64_t leaf = toy_add_function(toy, saves, is_saved ? sizeof saves : 2);
        uint64_t middle = toy_add_function(toy, PLAIN), entered = toy_add_function(toy, PLAIN);
        uint64_t other = toy_add_function(toy, PLAIN);
        uint64_t caller = toy_add_function(toy, saves, sizeof saves), root = toy_add_root(toy);
        put_branch(toy, entered, JUMP, middle);
        put_branch(toy, other, JUMP, middle);
        put(toy, caller, BYTES(0x53, 0xff, 0xd3)); // push %rbx; call *%rbx
        toy_set_register(toy, X86_64_BX, is_saved ? other : entered);
        toy_store(toy, 0, is_saved ? entered : other);
        for (size_t slot = 1; slot <= depth; slot++)
            toy_store(toy, 8 * slot, toy_call_in(toy, middle));
        toy_store(toy, 8 * depth + 8, caller + 3);
        toy_store(toy, 8 * depth + 24, toy_call_in(toy, root));
        toy->sample.wants_tail_calls = true;
        assert_int_equal(toy_walk(toy, leaf), UNSPOOL_STOP_ROOT);
        assert_int_equal(toy->trace.count, depth + 4);
        assert_int_equal(toy->addresses[depth + 1], entered + 4);
    }
}

// blr x19, or blr x9, which a callee may change
TEST(a_pointer_in_a_register_of_aarch64_counts_if_callees_preserve_it)
{
    for (uint32_t number = 9; number <= 19; number += 10) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
        uint64_t leaf = toy_add_function(toy, PLAIN), entered = toy_add_function(toy, PLAIN);
        uint64_t caller =
            toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + number, 2,
                                        DW_CFA_offset + AARCH64_LR, 1));
        uint64_t in_root = toy_call_in(toy, toy_add_root(toy));
        const uint32_t call = 0xd63f0000 | number << 5;
        const uint32_t jump_to_leaf = 0x18000000 - TOY_FUNCTION_SIZE / 4;
        put(toy, caller, (const uint8_t *)&call, sizeof call);
        put(toy, entered, (const uint8_t *)&jump_to_leaf, sizeof jump_to_leaf);
        toy_store(toy, 8, in_root);
        toy_set_register(toy, number, entered);
        toy_set_register(toy, AARCH64_LR, caller + 4);
        toy->sample.wants_tail_calls = true;
        if (number == 19)
            assert_walk(toy, ROOT, leaf, entered + 3, caller + 3, in_root - 1);
        else
            assert_walk(toy, ROOT, leaf, caller + 3, in_root - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tail_calls_are_given_on_request_and_take_room),
        cmocka_unit_test(a_jump_into_shared_code_or_a_cold_part_is_no_call),
        cmocka_unit_test(a_caller_that_the_code_rules_out_needs_analysis_to_agree),
        cmocka_unit_test(a_retpoline_leads_to_its_caller_at_every_instruction),
        cmocka_unit_test(a_call_through_the_got_of_aarch64_counts_only_if_no_jump_joins_it),
        cmocka_unit_test(a_spilled_pointer_on_aarch64_counts_unless_its_slot_may_escape),
        cmocka_unit_test(a_call_through_a_slot_beneath_the_frame_pointer_shows_what_was_entered),
        cmocka_unit_test(a_pointer_in_a_register_is_found_however_far_down_it_was_saved),
        cmocka_unit_test(a_pointer_in_a_register_of_aarch64_counts_if_callees_preserve_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
