// SPDX-License-Identifier: GPL-3.0-or-later
// Walks on aarch64, where a return address starts out in a register and may be signed.
#include "toy_test.h"

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__})
#define SIGNED(address) ((address) | UINT64_C(0x35) << 48)
#define DW_CFA_AARCH64_negate_ra_state 0x2d
// paciasp; stp x29, x30, [sp, #-32]!
#define PROLOGUE                                                                          \
    BYTES(DW_CFA_advance_loc + 4, DW_CFA_AARCH64_negate_ra_state, DW_CFA_advance_loc + 4, \
          DW_CFA_def_cfa_offset, 32, DW_CFA_offset + AARCH64_FP, 4, DW_CFA_offset + AARCH64_LR, 3)

//   0  saved x29              <- sp
//   8  signed return into `root`
TEST(the_link_register_serves_leaves_and_prologues)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t leaf = toy_add_function(toy, BYTES(DW_CFA_nop));
    uint64_t middle = toy_add_function(toy, PROLOGUE), root = toy_add_root(toy);
    toy_store(toy, 8, SIGNED(root + 8));
    toy_set_register(toy, AARCH64_LR, toy_call_before(toy, middle + 16));
    assert_walk(toy, ROOT, leaf, middle + 15, root + 7);
    assert_walk(toy, ROOT, middle + 8, root + 7);
    toy_set_register(toy, AARCH64_LR, SIGNED(root + 4));
    assert_walk(toy, ROOT, middle + 4, root + 3);
    // A caller's own link register is gone.
    toy_set_register(toy, AARCH64_LR, toy_call_before(toy, leaf + 8));
    assert_walk(toy, NO_REGISTERS, leaf, leaf + 7);
}

//    0  siginfo and ucontext, with x30 at 552, sp at 560 and pc at 568   <- sp
TEST(a_signal_frame_restores_the_link_register)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t leaf = toy_add_function(toy, BYTES(DW_CFA_nop)), root = toy_add_root(toy);
    uint64_t sigreturn = toy_add_code(toy, WORDS(0xd503201f, 0xd2801168, 0xd4000001)) + 4;
    toy_set_register(toy, AARCH64_LR, sigreturn);
    toy_store(toy, 552, root + 8);
    toy_store(toy, 560, TOY_STACK + 2048);
    toy_store(toy, 568, leaf + 12);
    assert_walk(toy, ROOT, leaf, sigreturn, leaf + 12, root + 7);
    // In the system call itself, the sampled address is already the next function's.
    assert_int_equal(toy_walk(toy, sigreturn + 8), UNSPOOL_STOP_ROOT);
    assert_chain(toy, sigreturn + 7, leaf + 12, root + 7);
}

//   0  x16 and x30, as the PLT's header pushes them; or else `middle`'s frame record
//  16  `middle`'s frame record, once they are pushed
TEST(the_plt_needs_no_cfi)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t middle = toy_call_in(toy, toy_add_function(toy, PROLOGUE)), root = toy_add_root(toy);
    uint64_t header = toy_add_code(toy, WORDS(0xa9bf7bf0, // stp x16, x30, [sp, #-16]!
                                              0x90000110, 0xf947fe11, 0x913fe210, // adrp; ldr; add
                                              0xd61f0220,                         // br x17
                                              0x90000110, 0xf9400211, 0x91000210, 0xd61f0220));
    toy_set_register(toy, AARCH64_LR, middle);
    toy_store(toy, 8, root + 4);
    toy_store(toy, 24, root + 8);
    for (unsigned i = 0; i < 9; i++)
        assert_walk(toy, ROOT, header + 4 * i, middle - 1, root + (i >= 1 && i <= 4 ? 7 : 3));
}

//   0  saved x29              <- sp, once the record is pushed
//   8  signed return into `root`
TEST(a_vdso_without_cfi_is_followed_to_its_return)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint64_t function = toy_add_code(toy, WORDS(0xd503233f,   // paciasp
                                                0xa9be7bfd,   // stp x29, x30, [sp, #-32]!
                                                0x910003fd,   // mov x29, sp
                                                0x97ffff00,   // bl
                                                0x35ffffe0,   // cbnz w0, the bl
                                                0xa8c27bfd,   // ldp x29, x30, [sp], #32
                                                0xd50323bf,   // autiasp
                                                0xd65f03c0)); // ret
    for (unsigned i = 0; i < 8; i++) {
        bool is_pushed = i >= 2 && i <= 5;
        toy_set_register(toy, AARCH64_LR, is_pushed ? 0 : SIGNED(root));
        toy_store(toy, 8, is_pushed ? SIGNED(root) : 0);
        assert_walk(toy, ROOT, function + 4 * i, root - 1);
    }
}

//  16  saved x29 = 96         <- x29, in generated code, whose frame goes on to 96
//  24  return into `middle`
//  96  saved x29
// 104  return into `root`
TEST(a_frame_record_leads_back_to_cfi)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t middle = toy_call_in(toy, toy_add_function(toy, PROLOGUE));
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_set_register(toy, AARCH64_FP, TOY_STACK + 16);
    toy_store(toy, 16, TOY_STACK + 96);
    toy_store(toy, 24, SIGNED(middle));
    toy_store(toy, 104, root);
    assert_walk(toy, ROOT, TOY_GENERATED, middle - 1, root - 1);
}

//   0  x16, pushed by the PLT's header   <- sp, and the resolver's CFA
//   8  return into `middle`
//  16  saved x29
//  24  return into `root`
TEST(the_lazy_resolver_owns_what_the_plt_pushed)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t resolver =
        toy_add_function(toy, BYTES(DW_CFA_offset_extended_sf, AARCH64_LR, 0x7f,
                                    DW_CFA_advance_loc + 4, DW_CFA_def_cfa_offset_sf, 2));
    uint64_t middle = toy_add_function(toy, PROLOGUE), root = toy_add_root(toy);
    toy_store(toy, 8, toy_call_before(toy, middle + 16));
    toy_store(toy, 24, root + 4);
    assert_walk(toy, ROOT, resolver, middle + 15, root + 3);
    // Once both are popped.
    toy_set_register(toy, AARCH64_LR, toy_call_before(toy, middle + 16));
    toy_store(toy, 8, root + 8);
    assert_walk(toy, ROOT, resolver + 4, middle + 15, root + 7);
}

TEST(a_coroutine_ends_at_its_entry)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t leaf = toy_add_function(toy, BYTES(DW_CFA_nop));
    uint64_t start = toy_add_code(toy, WORDS(0xd503201f, 0xaa1303e0, 0xb5fff9c0, 0x17fff579));
    toy_set_register(toy, AARCH64_LR, start);
    assert_walk(toy, ROOT, leaf, start - 1);
}

//   0  two vectors   <- sp, until they are loaded
//  32  `middle`'s frame record
TEST(a_vector_load_can_pop)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t middle = toy_call_in(toy, toy_add_function(toy, PROLOGUE));
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint64_t leaf = toy_add_code(toy, WORDS(0x4cdfafe4,   // ld1 {v4.2d, v5.2d}, [sp], #32
                                            0xd65f03c0)); // ret
    toy_set_register(toy, AARCH64_LR, middle);
    toy_store(toy, 40, root);
    assert_walk(toy, ROOT, leaf, middle - 1, root - 1);
}

//   8  return into `catcher`, which has replaced the one into `thrower`
//  16  libgcc's note of the CFA, and of the return into `thrower`
//  32  `thrower`'s frame record
TEST(a_throw_does_not_show_its_catcher_as_the_caller)
{
    static const uint32_t endings[][3] = {
        {0x8b2463ff, 0xd50323bf, 0xd65f03c0}, // add sp, sp, x4; autiasp; ret
        {0xb4000064, 0x8b2563ff, 0xd61f00c0}, // cbz x4; add sp, sp, x5; br x6
    };
    for (size_t i = 0; i < 2; i++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
        uint64_t resume = toy_add_function(
            toy, BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset + AARCH64_LR, 3,
                       DW_CFA_offset + AARCH64_X0, 4, DW_CFA_advance_loc + 8, DW_CFA_def_cfa_offset,
                       0, DW_CFA_restore + AARCH64_LR, DW_CFA_restore + AARCH64_X0));
        uint64_t thrower = toy_call_in(toy, toy_add_function(toy, PROLOGUE));
        uint64_t catcher = toy_call_in(toy, toy_add_function(toy, PROLOGUE));
        uint64_t root = toy_call_in(toy, toy_add_root(toy));
        memcpy(&toy->file[resume - TOY_BASE], WORDS(0x97ffff00, 0x910083ff, // bl; add sp, sp, #32
                                                    endings[i][0], endings[i][1], endings[i][2]));
        toy_set_register(toy, AARCH64_LR, catcher);
        toy_store(toy, 8, catcher);
        toy_store(toy, 16, TOY_STACK + 32);
        toy_store(toy, 24, thrower);
        toy_store(toy, 40, root);
        assert_walk(toy, ROOT, resume, thrower - 1, root - 1);
        for (uint64_t address = resume + 4; address < resume + 20; address += 4)
            assert_walk(toy, ENTERING_HANDLER, address);
    }
}

//   0  saved x29 and the return into `root`   <- sp
TEST(assembly_keeps_its_return_address_in_spare_registers)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint64_t middle = toy_call_in(toy, toy_add_function(toy, PROLOGUE));
    uint64_t leaf = toy_add_code(toy, WORDS(0x4ea1842f, 0xd65f03c0));    // add v15.4s, ...; ret
    uint64_t spoiler = toy_add_code(toy, WORDS(0x0e043c0f, 0xd65f03c0)); // umov w15, v0.s[0]; ret
    // mov x15, x30; blr x0; ret x15
    uint64_t outer = toy_add_code(toy, WORDS(0xaa1e03ef, 0xd63f0000, 0xd65f01e0));
    toy_store(toy, 8, root);
    toy_set_register(toy, AARCH64_LR, middle);
    assert_walk(toy, ROOT, outer, middle - 1, root - 1);
    toy_set_register(toy, 15, middle);
    toy_set_register(toy, AARCH64_LR, outer + 8);
    assert_walk(toy, ROOT, leaf, outer + 7, middle - 1, root - 1);
    assert_walk(toy, NO_INFO, spoiler, outer + 7);
    // The register serves once, so this is no endless chain.
    toy_set_register(toy, 15, outer + 8);
    assert_walk(toy, NO_INFO, leaf, outer + 7, outer + 7);
}

//   0  the realigned frame                    <- sp
// 200  saved x19 and the return into `root`   <- x19
TEST(a_long_function_restores_sp_from_any_register)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint32_t body[900];
    for (size_t i = 0; i < 897; i++)
        body[i] = 0xb4000020;                                      // cbz x0, .+4
    memcpy(&body[897], WORDS(0x9100027f, 0xa8c17bf3, 0xd65f03c0)); // mov sp, x19; ldp x19, x30; ret
    uint64_t function = toy_add_code(toy, body, sizeof body);
    toy_set_register(toy, 19, TOY_STACK + 200);
    toy_store(toy, 208, root);
    assert_walk(toy, ROOT, function, root - 1);
}

//   0  saved x29 and the return address of the fiber's first function   <- sp
TEST(a_fiber_is_told_from_a_damaged_stack)
{
    for (int is_called = 0; is_called < 2; is_called++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
        uint64_t entry = toy_add_function(toy, PROLOGUE);
        uint64_t root = toy_call_in(toy, toy_add_root(toy));
        toy_add_code(toy, WORDS(0x10fffc00, is_called ? 0x97ffffdf : 0)); // adr x0, entry; bl entry
        assert_int_equal(toy_walk(toy, entry + 8),
                         is_called ? UNSPOOL_STOP_BAD_ADDRESS : UNSPOOL_STOP_ROOT);
        toy_store(toy, 2000, root);
        assert_int_equal(toy_walk(toy, entry + 8), UNSPOOL_STOP_BAD_ADDRESS);
    }
}

TEST(a_trampoline_keeps_no_way_back)
{
    const uint32_t first[] = {0xaa1403e0, 0xa9bf7bfd, 0xaa1e03f3, 0xd10043ff};
    // mov x0, x20; or stp x29, x30, [sp, #-16]!; or mov x19, x30; or sub sp, sp, #16. Then blr x0.
    for (size_t i = 0; i < sizeof first / sizeof *first; i++) {
        const uint32_t words[] = {first[i], 0xd63f0000};
        const struct code code = {0, cursor_over(words, sizeof words), .word_size = 8};
        assert_int_equal(arch_calls_without_frame(&arch_aarch64, &code, 0, 7), i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_link_register_serves_leaves_and_prologues),
        cmocka_unit_test(a_signal_frame_restores_the_link_register),
        cmocka_unit_test(the_plt_needs_no_cfi),
        cmocka_unit_test(a_vdso_without_cfi_is_followed_to_its_return),
        cmocka_unit_test(a_frame_record_leads_back_to_cfi),
        cmocka_unit_test(the_lazy_resolver_owns_what_the_plt_pushed),
        cmocka_unit_test(a_coroutine_ends_at_its_entry),
        cmocka_unit_test(a_vector_load_can_pop),
        cmocka_unit_test(a_throw_does_not_show_its_catcher_as_the_caller),
        cmocka_unit_test(assembly_keeps_its_return_address_in_spare_registers),
        cmocka_unit_test(a_long_function_restores_sp_from_any_register),
        cmocka_unit_test(a_fiber_is_told_from_a_damaged_stack),
        cmocka_unit_test(a_trampoline_keeps_no_way_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
