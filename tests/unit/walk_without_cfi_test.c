// SPDX-License-Identifier: GPL-3.0-or-later
// Walks that rest on frame pointers or on the code itself, and precise events.
#include "toy_test.h"

#define PLAIN BYTES(DW_CFA_nop)

//  16  saved bp = 64          <- bp, in generated code
//  24  return into generated code
//  64  saved bp
//  72  return into `native`
//  80  return into `root`
TEST(frame_pointers_lead_through_generated_code)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t native = toy_call_in(toy, toy_add_function(toy, PLAIN)), root = toy_add_root(toy);
    toy_set_register(toy, X86_64_BP, TOY_STACK + 16);
    toy_store(toy, 16, TOY_STACK + 64);
    toy_store(toy, 24, TOY_GENERATED + 0x51);
    toy_store(toy, 72, native);
    toy_store(toy, 80, root + 5);
    assert_walk(toy, ROOT, TOY_GENERATED, TOY_GENERATED + 0x50, native - 1, root + 4);
    assert_int_equal(toy->methods[2], UNSPOOL_METHOD_FRAME_POINTER);
    assert_int_equal(toy->methods[3], UNSPOOL_METHOD_CFI);
    // A missing file may keep none, and then they would skip frames.
    assert_walk(toy, FILE_MISSING, TOY_MISSING);

    toy_store(toy, 72, native + 8); // follows no call
    assert_walk(toy, NO_INFO, TOY_GENERATED, TOY_GENERATED + 0x50);
    toy_store(toy, 72, 0x1234); // not executable
    assert_walk(toy, NO_INFO, TOY_GENERATED, TOY_GENERATED + 0x50);
    toy_store(toy, 16, TOY_STACK + 16); // does not rise
    assert_walk(toy, NO_INFO, TOY_GENERATED, TOY_GENERATED + 0x50);
}

//   0  saved bp = 64, once it has been pushed
//   8  return into generated code
//  64  saved bp               <- bp, the caller's
//  72  return into `root`
TEST(generated_code_has_its_caller_outside_its_frame_too)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy)), caller = TOY_GENERATED + 0x51;
    toy_set_register(toy, X86_64_BP, TOY_STACK + 64);
    toy_store(toy, 72, root);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
    // nop; push %rbp; mov %rsp, %rbp; nop; pop %rbp; jg; ret
    static const uint8_t code[] = {0x90, 0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0x7f, 0x10, 0xc3};
    static const struct {
        size_t offset;
        int slot; // of the return address; within the frame, that word is stale
        bool is_within;
    } places[] = {{0, 0, false}, {1, 0, false}, {2, 8, false}, {5, 0, true},
                  {6, 0, true},  {7, 0, false}, {9, 0, false}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED - places[i].offset, code,
                      sizeof code);
        toy_store(toy, 0, TOY_STACK + 64);
        toy_store(toy, places[i].slot, caller);
        if (places[i].is_within)
            assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
        else
            assert_walk(toy, ROOT, TOY_GENERATED, caller - 1, root - 1);
    }
    // node 18 starts with: je 1f; jmp elsewhere; 1: push %rbp
    static const uint8_t guarded[] = {0x74, 0x05, 0xe9, 0x00, 0x10, 0x00, 0x00, 0x55};
    toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED, guarded, sizeof guarded);
    assert_walk(toy, ROOT, TOY_GENERATED, caller - 1, root - 1);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_OPAQUE;
    assert_walk(toy, NO_INFO, TOY_GENERATED, caller - 1);
}

//  16  saved bp = 64, once it has been stored
//  24  return into generated code
//  64  saved bp               <- bp, the caller's
//  72  return into `root`
TEST(generated_code_may_store_its_frame_pointer_without_a_push)
{
    static const uint8_t code[] = {
        0x48, 0x81, 0xec, 0x18, 0,    0, 0, // sub $24, %rsp
        0x48, 0x89, 0x6c, 0x24, 0x10,       // mov %rbp, 16(%rsp)
        0x48, 0x8b, 0xec,                   // mov %rsp, %rbp
        0x48, 0x83, 0xc5, 0x10,             // add $16, %rbp
        0x90,
    };
    static const struct {
        size_t offset;
        int sp, bp;
    } steps[] = {{0, 24, 64}, {7, 0, 64}, {12, 0, 64}, {15, 0, 0}, {19, 0, 16}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        uint64_t root = toy_call_in(toy, toy_add_root(toy)), caller = TOY_GENERATED + 0x51;
        toy->sample.generated_frames = UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER;
        toy_store(toy, 0, TOY_STACK + 64); // a stale frame record
        toy_store(toy, 8, TOY_GENERATED + 0x71);
        toy_store(toy, 16, steps[i].offset > 7 ? TOY_STACK + 64 : 0);
        toy_store(toy, 24, caller);
        toy_store(toy, 72, root);
        toy_set_register(toy, X86_64_BP, TOY_STACK + steps[i].bp);
        toy_set_register(toy, X86_64_SP, TOY_STACK + steps[i].sp);
        toy->sample.stack = toy->stack + steps[i].sp;
        toy->sample.stack_size -= steps[i].sp;
        toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED - steps[i].offset, code,
                      sizeof code);
        assert_walk(toy, ROOT, TOY_GENERATED, caller - 1, root - 1);
    }
}

//   8  a stale return address
//  64  saved bp               <- bp
//  72  return into `root`
TEST(instructions_that_only_resemble_that_prologue_are_within_the_frame)
{
    static const uint8_t call_in_sbcl[] = {0x48, 0x89, 0x2c, 0x24, 0x48, 0x8b, 0xec, 0xff, 0xd0};
    static const uint8_t sum[] = {0x48, 0x83, 0xc5, 0x08, 0x90, 0x90, 0x90, 0x90, 0x90};
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_set_register(toy, X86_64_BP, TOY_STACK + 64);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER;
    toy_store(toy, 8, TOY_GENERATED + 0x51);
    toy_store(toy, 16, TOY_GENERATED + 0x51);
    toy_store(toy, 72, root);
    toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED, call_in_sbcl, sizeof call_in_sbcl);
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
    toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED, sum, sizeof sum);
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
}

//   8  return into `skipped`
//  64  saved bp               <- bp, which generated code left alone
//  72  return into `root`
TEST(generated_code_does_not_borrow_its_callers_frame_pointer)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t skipped = toy_call_in(toy, toy_add_function(toy, PLAIN));
    uint64_t leaf = toy_add_function(toy, PLAIN), root = toy_add_root(toy);
    uint64_t indirect = toy_call_in(toy, root), direct = root + 5;
    memset(&toy->file[leaf - TOY_BASE], 0xc3, TOY_FUNCTION_SIZE); // ret
    toy->file[root - TOY_BASE] = 0xe8;                            // call leaf
    memcpy(&toy->file[root + 1 - TOY_BASE], &(int32_t){leaf - direct}, sizeof(int32_t));
    toy_set_register(toy, X86_64_BP, TOY_STACK + 64);

    toy_store(toy, 72, indirect);
    assert_walk(toy, ROOT, TOY_GENERATED, indirect - 1);
    toy_store(toy, 8, direct); // stale, since that call cannot lead here
    assert_walk(toy, ROOT, TOY_GENERATED, indirect - 1);
    toy_store(toy, 72, direct);
    assert_walk(toy, NO_INFO, TOY_GENERATED);

    toy_store(toy, 72, indirect);
    toy_store(toy, 8, skipped);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy->sample.stack_size = 64; // a longer copy would not help
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy_set_piece(toy, 0, UNSPOOL_PIECE_STACK, TOY_STACK + 64, toy->stack + 64, 64);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
}

//   0  padding, while the stack is aligned
//   8  return into `inner`
//  16  return into `root`
//  64  saved bp               <- bp, an ancestor's
//  72  return into `root`
TEST(generated_code_may_have_only_padding_in_its_frames)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t inner = toy_call_in(toy, toy_add_function(toy, PLAIN));
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy->sample.generated_frames = UNSPOOL_LAYOUT_PADDING_ONLY;
    toy_store(toy, 8, inner);
    toy_store(toy, 16, root);
    assert_walk(toy, ROOT, TOY_GENERATED, inner - 1, root - 1);
    toy_set_register(toy, X86_64_SP, TOY_STACK + 8);
    toy->sample.stack = toy->stack + 8;
    toy->sample.stack_size -= 8;
    assert_walk(toy, ROOT, TOY_GENERATED, inner - 1, root - 1);

    // Where no such frame is known, the frame pointer is still not the function's own.
    OWNED(toy) *other = toy_new(UNSPOOL_ARCH_AARCH64);
    root = toy_call_in(other, toy_add_root(other));
    toy_set_register(other, AARCH64_FP, TOY_STACK + 64);
    toy_store(other, 72, root);
    assert_walk(other, ROOT, TOY_GENERATED, root - 1);
    assert_stack_pointers(other, TOY_STACK, 0);
    other->sample.generated_frames = UNSPOOL_LAYOUT_PADDING_ONLY;
    assert_walk(other, NO_INFO, TOY_GENERATED);
}

TEST(fibers_and_the_sanitizers_threads_have_roots)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t body = toy_add_function(toy, PLAIN);
    uint64_t roots[] = {
        toy_add_code(toy, BYTES(0x55, 0xff, 0xe3, 0x48, 0x31, 0xff, 0xe8)) + 3,
        toy_add_code(toy, BYTES(0x48, 0x31, 0xed, 0x58, 0x5f, 0xff, 0xd0)) + 7,
    };
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        toy_store(toy, 0, roots[i]);
        assert_walk(toy, ROOT, body, roots[i] - 1);
    }
}

//  -8  the first sp = 64, which is not copied
//   8  = 32, which points at no return address
//  16  the first sp again
//  64  return into `root`
TEST(a_word_in_the_red_zone_is_found_in_the_frame)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint64_t hash = toy_add_function(toy, BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg0 + 7, 0x78,
                                                DW_OP_deref, DW_OP_plus_uconst, 8));
    toy_store(toy, 8, TOY_STACK + 32);
    toy_store(toy, 32, root + 8);
    toy_store(toy, 64, root);
    assert_walk(toy, RED_ZONE, hash);
    toy_store(toy, 16, TOY_STACK + 64);
    assert_walk(toy, ROOT, hash, root - 1);
}

//   8  return into `skipped`, which left bp alone
//  64  saved bp               <- bp
//  72  return into `root`
TEST(an_ancestors_frame_pointer_is_not_followed)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t opaque = toy_add_code(toy, BYTES(0x0f, 0x0b)); // ud2
    uint64_t skipped = toy_call_in(toy, toy_add_function(toy, PLAIN));
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_set_register(toy, X86_64_BP, TOY_STACK + 64);
    toy_store(toy, 72, root);
    assert_walk(toy, ROOT, opaque, root - 1);
    toy_store(toy, 8, skipped);
    assert_walk(toy, NO_INFO, opaque);
}

//   0  saved bx               <- sp
//   8  return into `root`
TEST(analysis_counts_only_if_the_address_follows_a_call)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    uint64_t leaf = toy_add_code(toy, BYTES(0x53, 0x90, 0x5b, 0xc3)); // push; nop; pop; ret
    toy_store(toy, 8, root);
    assert_walk(toy, ROOT, leaf + 1, root - 1);
    assert_int_equal(toy->methods[1], UNSPOOL_METHOD_ANALYSIS);
    toy_store(toy, 8, root + 8);
    assert_walk(toy, NO_INFO, leaf + 1);
    // A frame pointer, if there is one, gets its turn.
    toy_set_register(toy, X86_64_BP, TOY_STACK + 16);
    toy_store(toy, 24, root);
    assert_walk(toy, ROOT, leaf + 1, root - 1);
    assert_int_equal(toy->methods[1], UNSPOOL_METHOD_FRAME_POINTER);
}

//   0  saved ax, of which the CFI says nothing   <- sp
//   8  return into `root`
TEST(analysis_mends_cfi_that_leads_nowhere)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy)), leaf = toy_add_function(toy, PLAIN);
    memcpy(&toy->file[leaf - TOY_BASE], BYTES(0x50, 0x90, 0x58, 0xc3)); // push; nop; pop; ret
    assert_walk(toy, BAD_ADDRESS, leaf + 1);
    toy_store(toy, 8, root);
    assert_walk(toy, ROOT, leaf + 1, root - 1);
    assert_int_equal(toy->methods[1], UNSPOOL_METHOD_ANALYSIS);
}

//   0  return into `middle`   <- sp, in `leaf`
//   8  return into `root`
TEST(a_precise_event_gets_its_own_callers_or_none)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t leaf = toy_add_function(toy, PLAIN), middle = toy_add_function(toy, PLAIN);
    uint64_t returned = toy_add_function(toy, PLAIN), root = toy_add_root(toy);
    memcpy(&toy->file[leaf - TOY_BASE], BYTES(0x90, 0x90, 0xc3));
    memcpy(&toy->file[returned - TOY_BASE], BYTES(0x90, 0xc3));
    uint64_t after_call = toy_call_in(toy, middle), before_call = after_call - 4;
    toy_store(toy, 0, after_call);
    toy_store(toy, 8, root + 5);

    toy->sample.event_ip = leaf;
    assert_int_equal(toy_walk(toy, leaf + 2), UNSPOOL_STOP_ROOT);
    assert_chain(toy, leaf, after_call - 1, root + 4);
    toy->sample.event_ip = before_call;
    assert_int_equal(toy_walk(toy, leaf + 2), UNSPOOL_STOP_ROOT);
    assert_chain(toy, before_call, root + 4);
    assert_stack_pointers(toy, TOY_STACK + 8, TOY_STACK + 16);
    toy->sample.event_ip = returned;
    assert_int_equal(toy_walk(toy, leaf + 2), UNSPOOL_STOP_STACK_MOVED);
    assert_chain(toy, returned);
    assert_stack_pointers(toy, 0);
}

//   0  return into `root`, after its direct call of `called`   <- sp
TEST(a_precise_address_must_fit_the_call_above_it)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_add_root(toy), called = toy_add_function(toy, PLAIN);
    uint64_t tail = toy_add_function(toy, PLAIN), unrelated = toy_add_function(toy, PLAIN);
    memcpy(&toy->file[root - TOY_BASE], BYTES(0xe8, TOY_FUNCTION_SIZE - 5, 0, 0, 0)); // call
    memcpy(&toy->file[called - TOY_BASE], BYTES(0xeb, TOY_FUNCTION_SIZE - 2));        // jmp
    toy_store(toy, 0, root + 5);
    toy->sample.event_ip = called;
    assert_walk(toy, ROOT, called, root + 4);
    toy->sample.event_ip = tail;
    assert_walk(toy, ROOT, tail, root + 4);
    toy->sample.event_ip = unrelated;
    assert_walk(toy, STACK_MOVED, unrelated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_pointers_lead_through_generated_code),
        cmocka_unit_test(generated_code_has_its_caller_outside_its_frame_too),
        cmocka_unit_test(generated_code_may_store_its_frame_pointer_without_a_push),
        cmocka_unit_test(instructions_that_only_resemble_that_prologue_are_within_the_frame),
        cmocka_unit_test(generated_code_does_not_borrow_its_callers_frame_pointer),
        cmocka_unit_test(generated_code_may_have_only_padding_in_its_frames),
        cmocka_unit_test(fibers_and_the_sanitizers_threads_have_roots),
        cmocka_unit_test(a_word_in_the_red_zone_is_found_in_the_frame),
        cmocka_unit_test(an_ancestors_frame_pointer_is_not_followed),
        cmocka_unit_test(analysis_counts_only_if_the_address_follows_a_call),
        cmocka_unit_test(analysis_mends_cfi_that_leads_nowhere),
        cmocka_unit_test(a_precise_event_gets_its_own_callers_or_none),
        cmocka_unit_test(a_precise_address_must_fit_the_call_above_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
