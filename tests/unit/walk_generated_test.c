// SPDX-License-Identifier: GPL-3.0-or-later
// Walks through generated code in which a frame pointer may skip a caller.
#include "toy_test.h"

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__})

enum {
    CALLER = TOY_GENERATED + 0x804,
    OUTER = TOY_GENERATED + 0x904,
};

// The frame pointer leads to a record at 64, which returns into the root.
static uint64_t add_record(struct toy *toy, enum unspool_frame_layout layout)
{
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_set_register(toy, toy->arch->fp, TOY_STACK + 64);
    toy_store(toy, 72, root);
    toy->sample.generated_frames = layout;
    return root;
}

static void set_code(struct toy *toy, const void *code, size_t size)
{
    toy_set_piece(toy, 0, UNSPOOL_PIECE_CODE, TOY_GENERATED, code, size);
}

//   0  return into generated code   <- sp, in a file's leaf
//  16  the frame pointer, or not
//  24  a return address, true or stale
TEST(what_counts_as_a_hidden_caller_depends_on_the_layout)
{
    static const struct {
        enum unspool_frame_layout layout;
        bool minds_word, minds_record;
    } cases[] = {{UNSPOOL_LAYOUT_FRAME_POINTER, true, true},
                 {UNSPOOL_LAYOUT_SAVES_FRAME_POINTER, false, true},
                 {UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER, false, false},
                 {UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER, false, false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        uint64_t leaf = toy_add_function(toy, BYTES(DW_CFA_nop));
        uint64_t root = add_record(toy, cases[i].layout);
        toy_store(toy, 0, CALLER);
        assert_walk(toy, ROOT, leaf, CALLER - 1, root - 1);
        toy_store(toy, 24, OUTER);
        assert_int_equal(toy_walk(toy, leaf) == UNSPOOL_STOP_NO_INFO, cases[i].minds_word);
        toy_store(toy, 16, TOY_STACK + 64);
        assert_int_equal(toy_walk(toy, leaf) == UNSPOOL_STOP_NO_INFO, cases[i].minds_record);
    }
}

TEST(a_sample_without_its_code_may_lie_outside_its_frame)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = add_record(toy, UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER);
    toy_store(toy, 8, CALLER);
    toy_set_register(toy, X86_64_CX, TOY_GENERATED + 0x40);
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
    toy_store(toy, 0, TOY_STACK + 64);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy_store(toy, 0, CALLER);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy_store(toy, 0, 0);
    toy_set_register(toy, X86_64_R10, CALLER);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy_set_register(toy, X86_64_R10, 0);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER;
    assert_walk(toy, NO_INFO, TOY_GENERATED);
}

TEST(an_entry_point_in_a_register_is_no_caller)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = add_record(toy, UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER);
    toy_set_register(toy, X86_64_AX, CALLER);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy_set_register(toy, X86_64_AX, TOY_GENERATED + 0x40);
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
    toy_set_register(toy, X86_64_R13, TOY_STACK + 16);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
}

TEST(a_return_address_is_followed_into_a_register)
{
    // pop %rax; push $0; push %rax; push %rbp; mov %rsp, %rbp
    static const uint8_t entry[] = {0x58, 0x6a, 0, 0x50, 0x55, 0x48, 0x89, 0xe5};
    // pop %rax; lea (%rsp,%rcx,8), %rsp; push %rax; ret
    static const uint8_t exit[] = {0x58, 0x48, 0x8d, 0x24, 0xcc, 0x50, 0xc3, 0xcc};
    const uint8_t *const codes[] = {entry, exit};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        uint64_t root = add_record(toy, UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER);
        set_code(toy, codes[i], sizeof entry);
        toy_store(toy, 0, CALLER);
        toy_set_register(toy, X86_64_AX, OUTER);
        assert_walk(toy, ROOT, TOY_GENERATED, CALLER - 1, root - 1);
        assert_walk(toy, ROOT, TOY_GENERATED + 1, OUTER - 1, root - 1);
    }
}

TEST(a_stub_that_jumps_on_has_no_frame)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = add_record(toy, UNSPOOL_LAYOUT_KEEPS_FRAME_POINTER);
    toy_store(toy, 0, CALLER);
    set_code(toy, BYTES(0xff, 0x63, 0x40)); // jmp *64(%rbx)
    assert_walk(toy, ROOT, TOY_GENERATED, CALLER - 1, root - 1);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_FRAME_POINTER;
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
    set_code(toy, BYTES(0xff, 0x24, 0xd8)); // jmp *(%rax,%rbx,8), which may be a switch
    assert_walk(toy, NO_INFO, TOY_GENERATED);
}

TEST(the_link_register_is_the_caller_outside_a_frame)
{
    static const uint32_t code[] = {
        0xb4000100, // cbz x0, far away
        0xd10083ff, // sub sp, sp, #32
        0xa9017bfd, // stp x29, x30, [sp, #16]
        0x910043fd, // add x29, sp, #16
        0xd63f0020, // blr x1
        0xa9417bfd, // ldp x29, x30, [sp, #16]
        0x910083ff, // add sp, sp, #32
        0xd65f03c0, // ret
    };
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t root = add_record(toy, UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER);
    toy_set_register(toy, AARCH64_LR, CALLER);
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    set_code(toy, code, sizeof code);
    for (uint64_t i = 0; i < sizeof code / sizeof *code; i++) {
        if (i == 4 || i == 5)
            assert_walk(toy, ROOT, TOY_GENERATED + 4 * i, root - 1);
        else
            assert_walk(toy, ROOT, TOY_GENERATED + 4 * i, CALLER - 1, root - 1);
    }
}

//   0  saved x29 = 64   <- sp and x29
//   8  return into a function that only saves its link register
//  16  x29 again, and that link register
TEST(a_saved_link_register_gives_a_function_without_a_frame_pointer_away)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_AARCH64);
    uint64_t root = add_record(toy, UNSPOOL_LAYOUT_SAVES_FRAME_POINTER);
    set_code(toy, WORDS(0xa8c17bfd, 0xd65f03c0)); // ldp x29, x30, [sp], #16; ret
    toy_set_register(toy, AARCH64_FP, TOY_STACK);
    toy_store(toy, 0, TOY_STACK + 64);
    toy_store(toy, 8, CALLER);
    toy_store(toy, 24, OUTER);
    assert_walk(toy, ROOT, TOY_GENERATED, CALLER - 1, root - 1);
    toy_store(toy, 16, TOY_STACK + 64);
    assert_walk(toy, NO_INFO, TOY_GENERATED, CALLER - 1);
    toy_store(toy, 16, 0);
    toy->sample.generated_frames = UNSPOOL_LAYOUT_FRAME_POINTER;
    assert_walk(toy, NO_INFO, TOY_GENERATED, CALLER - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_counts_as_a_hidden_caller_depends_on_the_layout),
        cmocka_unit_test(a_sample_without_its_code_may_lie_outside_its_frame),
        cmocka_unit_test(an_entry_point_in_a_register_is_no_caller),
        cmocka_unit_test(a_return_address_is_followed_into_a_register),
        cmocka_unit_test(a_stub_that_jumps_on_has_no_frame),
        cmocka_unit_test(the_link_register_is_the_caller_outside_a_frame),
        cmocka_unit_test(a_saved_link_register_gives_a_function_without_a_frame_pointer_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
