// SPDX-License-Identifier: GPL-3.0-or-later
// Walks through CFI on x86, and the reasons for which they stop.
#include "toy_test.h"

#define PLAIN BYTES(DW_CFA_nop)
#define FRAME_OF_32 BYTES(DW_CFA_def_cfa_offset, 32)
#define KEEPS_BP BYTES(DW_CFA_def_cfa, X86_64_BP, 16, DW_CFA_offset + X86_64_BP, 2)

//   0  return into `middle`   <- sp
//   8  three words of locals
//  32  return into `root`
TEST(follows_the_stack_pointer_to_a_root)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf = toy_add_function(toy, PLAIN), middle = toy_add_function(toy, FRAME_OF_32);
    uint64_t root = toy_add_root(toy);
    toy_store(toy, 0, toy_call_before(toy, middle + 9));
    toy_store(toy, 32, root + 5);
    assert_walk(toy, ROOT, leaf, middle + 8, root + 4);
    assert_stack_pointers(toy, TOY_STACK, TOY_STACK + 8, TOY_STACK + 40);
    assert_int_equal(toy->methods[0], UNSPOOL_METHOD_SAMPLED);
    assert_int_equal(toy->methods[2], UNSPOOL_METHOD_CFI);
    assert_true(unspool_is_root(toy->walker, &toy->space, root + 4));
    assert_false(unspool_is_root(toy->walker, &toy->space, middle + 8));

    toy->trace.capacity = 3;
    assert_walk(toy, ROOT, leaf, middle + 8, root + 4);
    toy->trace.capacity = 2;
    assert_walk(toy, TOO_DEEP, leaf, middle + 8);
    toy->sample.stack_size = 39;
    assert_walk(toy, PAGE_NOT_RESIDENT, leaf, middle + 8);
    toy->sample.stack_hit_limit = true;
    assert_walk(toy, COPY_TOO_SHORT, leaf, middle + 8);
    toy->sample.known_registers = 0;
    assert_walk(toy, NO_REGISTERS, leaf);
    assert_stack_pointers(toy, 0);
}

TEST(a_bad_return_address_is_no_root)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf = toy_add_function(toy, PLAIN);
    assert_walk(toy, BAD_ADDRESS, leaf);
    toy_store(toy, 0, TOY_MISSING + 5);
    assert_walk(toy, FILE_MISSING, leaf, TOY_MISSING + 4);
    assert_walk(toy, BAD_ADDRESS, 0x1234);
}

TEST(a_call_that_never_returns_belongs_to_its_own_function)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t caller = toy_add_function(toy, FRAME_OF_32), next = toy_add_function(toy, PLAIN);
    uint64_t root = toy_add_root(toy);
    assert_int_equal(caller + TOY_FUNCTION_SIZE, next);
    toy_store(toy, 0, toy_call_before(toy, next));
    toy_store(toy, 32, root + 5);
    assert_walk(toy, ROOT, next, next - 1, root + 4);
}

//  -8  saved bp, just popped: not in the copy
//   0  return into `middle`   <- sp
//  64  saved bp               <- bp
//  72  return into `root`
TEST(a_popped_register_keeps_its_value)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf =
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + X86_64_BP, 2,
                                    DW_CFA_def_cfa_offset, 8));
    uint64_t in_red_zone = toy_add_function(toy, BYTES(DW_CFA_offset + X86_64_BP, 2));
    // The same in a realigned frame, whose CFA is in r10 and whose bp was saved where bp pointed.
    uint64_t realigned =
        toy_add_function(toy, BYTES(DW_CFA_def_cfa, X86_64_R10, 0, DW_CFA_expression, X86_64_BP, 2,
                                    DW_OP_breg0 + X86_64_BP, 0));
    uint64_t middle = toy_add_function(toy, KEEPS_BP), root = toy_add_root(toy);
    toy_set_register(toy, X86_64_BP, TOY_STACK + 64);
    toy_set_register(toy, X86_64_R10, TOY_STACK + 8);
    toy_store(toy, 0, toy_call_before(toy, middle + 9));
    toy_store(toy, 72, root + 5);
    assert_walk(toy, ROOT, leaf, middle + 8, root + 4);
    assert_walk(toy, ROOT, realigned, middle + 8, root + 4);
    // One that was never pushed may have changed since it was saved.
    assert_walk(toy, RED_ZONE, in_red_zone, middle + 8);
}

//   0  saved bx = 96          <- sp
//   8  return into `resolver`, whose CFA is bx + 8
//  96  return into `root`
TEST(a_rare_rule_gets_a_register_that_the_fast_path_skipped)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf =
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + X86_64_BX, 2));
    uint64_t resolver = toy_add_function(toy, BYTES(DW_CFA_def_cfa_register, X86_64_BX));
    uint64_t root = toy_add_root(toy);
    toy_set_register(toy, X86_64_BX, TOY_STACK + 200);
    toy_store(toy, 0, TOY_STACK + 96);
    toy_store(toy, 8, toy_call_before(toy, resolver + 9));
    toy_store(toy, 96, root + 5);
    assert_walk(toy, ROOT, leaf, resolver + 8, root + 4);
}

TEST(vfork_keeps_its_return_address_in_a_register)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t vfork = toy_add_function(
        toy, BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, X86_64_IP, X86_64_DI));
    uint64_t root = toy_add_root(toy), in_itself = toy_call_before(toy, vfork + 5);
    toy_set_register(toy, X86_64_DI, root + 5);
    assert_walk(toy, ROOT, vfork, root + 4);
    // Such a rule that leads back to itself would never end.
    toy_set_register(toy, X86_64_DI, in_itself);
    assert_walk(toy, BAD_ADDRESS, vfork, vfork + 4);
}

// The linker's rule: a stub has pushed a word from its eleventh byte on.
TEST(the_plt_has_an_expression_of_the_address)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t plt = toy_add_function(toy, BYTES(DW_CFA_def_cfa_expression, 11,
                                               DW_OP_breg0 + X86_64_SP, 8, DW_OP_breg0 + X86_64_IP,
                                               0, DW_OP_lit0 + 15, DW_OP_and, DW_OP_lit0 + 11,
                                               DW_OP_ge, DW_OP_lit0 + 3, DW_OP_shl, DW_OP_plus));
    uint64_t root = toy_add_root(toy);
    toy_store(toy, 0, root + 5);
    toy_store(toy, 8, root + 9);
    assert_walk(toy, ROOT, plt + 6, root + 4);
    assert_walk(toy, ROOT, plt + 11, root + 8);
}

//    0  return into musl's restorer, which has no CFI   <- sp
//    8  ucontext, with sp at 168 and ip at 176
// 1024  return into `root`                              <- the interrupted sp
TEST(a_signal_frame_leads_to_the_interrupted_address)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_add_root(toy), interrupted = toy_add_function(toy, PLAIN);
    uint64_t handler = toy_add_function(toy, PLAIN);
    uint64_t restorer = toy_add_code(toy, BYTES(0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05));
    toy_store(toy, 0, restorer);
    toy_store(toy, 168, TOY_STACK + 1024);
    toy_store(toy, 176, interrupted);
    toy_store(toy, 1024, root + 5);
    assert_walk(toy, ROOT, handler, restorer - 1, interrupted, root + 4);

    toy->sample.stack_size = 1000;
    toy->sample.stack_hit_limit = true;
    assert_walk(toy, COPY_TOO_SHORT, handler, restorer - 1, interrupted);
    // The handler runs on an alternate stack, below the main one or above it.
    toy_store(toy, 168, TOY_STACK + 0x10000);
    assert_walk(toy, OTHER_STACK, handler, restorer - 1, interrupted);
    toy_store(toy, 168, TOY_STACK - 0x100);
    assert_walk(toy, OTHER_STACK, handler, restorer - 1, interrupted);

    toy_set_piece(toy, 0, UNSPOOL_PIECE_STACK, TOY_STACK - 0x100, &toy->stack[1024], 8);
    assert_walk(toy, ROOT, handler, restorer - 1, interrupted, root + 4);
}

TEST(only_the_child_of_clone_is_at_a_root)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_add_root(toy), clone = toy_add_function(toy, PLAIN);
    memcpy(&toy->file[clone - TOY_BASE], BYTES(0xb8, 0x38, 0, 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0));
    toy_store(toy, 0, root + 5);
    toy_set_register(toy, X86_64_AX, 1234);
    assert_walk(toy, ROOT, clone + 7, root + 4);
    toy_set_register(toy, X86_64_AX, 0);
    assert_walk(toy, ROOT, clone + 7);
}

TEST(entry_code_is_a_root_up_to_its_jump)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf = toy_add_function(toy, PLAIN);
    uint64_t entry =
        toy_add_code(toy, BYTES(0xff, 0xd0, 0x41, 0xff, 0xe4)); // call *%rax; jmp *%r12
    toy->entry = entry - TOY_BASE;
    toy_store(toy, 0, entry + 2);
    assert_walk(toy, ROOT, leaf, entry + 1);
    assert_walk(toy, NO_INFO, entry + 5);
}

//   0  return into `middle`   <- sp
//  16  saved bp               <- bp
//  20  return into `root`
TEST(words_have_four_bytes_on_32_bit_x86)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86);
    uint64_t leaf = toy_add_function(toy, PLAIN), root = toy_add_root(toy);
    uint64_t middle =
        toy_add_function(toy, BYTES(DW_CFA_def_cfa, X86_BP, 8, DW_CFA_offset + X86_BP, 2));
    memset(toy->stack, 0xff, sizeof toy->stack);
    toy_set_register(toy, X86_BP, TOY_STACK + 16);
    toy_store(toy, 0, toy_call_before(toy, middle + 9));
    toy_store(toy, 20, root + 5);
    toy->sample.stack_size = 24;
    assert_walk(toy, ROOT, leaf, middle + 8, root + 4);
    assert_stack_pointers(toy, TOY_STACK, TOY_STACK + 4, TOY_STACK + 24);
}

TEST(damaged_instructions_end_the_walk)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t functions[] = {
        toy_add_function(toy, BYTES(0x3f)),
        toy_add_function(toy, BYTES(DW_CFA_restore_state)),
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_expression, 100)),
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff)),
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 0xff, 0xff, 0xff, 0xff, 0x7f)),
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        assert_walk(toy, DAMAGED_INFO, functions[i]);
}

TEST(a_new_space_id_hides_what_was_cached)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    OWNED(toy) *other = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t function = toy_add_root(toy);
    assert_int_equal(toy_add_function(other, PLAIN), function);
    assert_walk(toy, ROOT, function);
    toy_open(other);
    toy->space.context = other;
    toy->space.id++;
    assert_walk(toy, BAD_ADDRESS, function);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_stack_pointer_to_a_root),
        cmocka_unit_test(a_bad_return_address_is_no_root),
        cmocka_unit_test(a_call_that_never_returns_belongs_to_its_own_function),
        cmocka_unit_test(a_popped_register_keeps_its_value),
        cmocka_unit_test(a_rare_rule_gets_a_register_that_the_fast_path_skipped),
        cmocka_unit_test(vfork_keeps_its_return_address_in_a_register),
        cmocka_unit_test(the_plt_has_an_expression_of_the_address),
        cmocka_unit_test(a_signal_frame_leads_to_the_interrupted_address),
        cmocka_unit_test(only_the_child_of_clone_is_at_a_root),
        cmocka_unit_test(entry_code_is_a_root_up_to_its_jump),
        cmocka_unit_test(words_have_four_bytes_on_32_bit_x86),
        cmocka_unit_test(damaged_instructions_end_the_walk),
        cmocka_unit_test(a_new_space_id_hides_what_was_cached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
