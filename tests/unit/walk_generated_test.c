// SPDX-License-Identifier: GPL-3.0-or-later
// Walks through generated code in which a frame pointer may skip a caller.
#include "symbols/jit/code.h"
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

// All of the toy's generated code, which is offered in pieces.
struct pieces {
    uint8_t bytes[0x1000];
    uint64_t edits[0x10]; // by piece
};

static bool find_piece(void *context, uint64_t address, struct unspool_code *code)
{
    const struct pieces *pieces = context;
    uint64_t index = (address - TOY_GENERATED) >> 8;
    if (index >= 0x10)
        return false;
    *code = (struct unspool_code){TOY_GENERATED + (index << 8), pieces->bytes + (index << 8), 0x100,
                                  .id = (index + 1) << 8 | pieces->edits[index]};
    return true;
}

static void write_code(struct pieces *pieces, uint64_t address, const void *code, size_t size)
{
    memcpy(pieces->bytes + (address - TOY_GENERATED), code, size);
    pieces->edits[(address - TOY_GENERATED) >> 8]++;
}

static void offer_pieces(struct toy *toy, struct pieces *pieces)
{
    *pieces = (struct pieces){0};
    memset(pieces->bytes, 0x90, sizeof pieces->bytes);
    toy->sample.find_code = find_piece;
    toy->sample.code_context = pieces;
}

TEST(a_rule_lasts_as_long_as_all_the_code_that_it_came_from)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t near = toy_call_in(toy, toy_add_root(toy)), far = toy_call_in(toy, toy_add_root(toy));
    struct pieces pieces;
    offer_pieces(toy, &pieces);
    toy_store(toy, 8, near);
    toy_store(toy, 24, far);
    write_code(&pieces, TOY_GENERATED + 0x2fe, BYTES(0x48, 0x83, 0xc4, 8, 0xc3)); // add $8; ret
    assert_walk(toy, ROOT, TOY_GENERATED, near - 1);
    pieces.bytes[0x301] = 24; // under the same id, which shows that the rule is cached
    assert_walk(toy, ROOT, TOY_GENERATED, near - 1);
    pieces.edits[3]++;
    assert_walk(toy, ROOT, TOY_GENERATED, far - 1);
}

TEST(a_return_address_in_generated_code_must_follow_a_call)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    struct pieces pieces;
    offer_pieces(toy, &pieces);
    toy_store(toy, 0, CALLER);
    toy_store(toy, 16, root);
    write_code(&pieces, TOY_GENERATED, BYTES(0xc3));
    write_code(&pieces, CALLER, BYTES(0x58, 0xc3)); // pop %rax; ret
    assert_walk(toy, NO_INFO, TOY_GENERATED);
    write_code(&pieces, CALLER - 2, BYTES(0xff, 0xd0));
    assert_walk(toy, ROOT, TOY_GENERATED, CALLER - 1, root - 1);
}

static bool find_in_dump(void *context, uint64_t address, struct unspool_code_cfi *cfi)
{
    struct jit_rivals found = jit_code_find(context, address, 1);
    if (!found.count)
        return false;
    struct cursor eh_frame = jit_code_eh_frame(context, found.functions[0]);
    *cfi =
        (struct unspool_code_cfi){found.functions[0]->start, eh_frame.at, cursor_left(&eh_frame)};
    return true;
}

// Two endless loops, of which the first has an unwinding record.
TEST(a_jitdump_describes_what_instructions_do_not)
{
    struct load {
        uint32_t kind, size;
        uint64_t time, thread, address, code_address, code_size, index;
        char name[6], code[2];
    };
    const struct {
        uint32_t header[10];
        uint32_t kind, size;
        uint64_t time, data_size, header_size, mapped_size;
        uint8_t cie[24], fde[20], eh_frame_hdr[4];
        struct load loads[2];
    } dump = {
        .header = {0x4a695444, 1, 40},
        .kind = 4,
        .size = 88,
        .data_size = 48,
        .header_size = 4,
        .cie = {20,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                1,
                'z',
                'R',
                0,
                1,
                0x78,
                X86_64_IP,
                1,
                DW_EH_PE_pcrel | DW_EH_PE_sdata4,
                DW_CFA_def_cfa,
                X86_64_SP,
                8,
                DW_CFA_offset + X86_64_IP,
                1},
        .fde = {16, 0, 0, 0, 28, 0, 0, 0, 0xd8, 0xff, 0xff, 0xff, 2, 0, 0, 0, 0,
                DW_CFA_def_cfa_offset, 48},
        .loads = {{0, sizeof(struct load), 0, 0, 0, TOY_GENERATED, 2, 0, "first", {'\xeb', '\xfe'}},
                  {0, sizeof(struct load), 0, 0, 0, CALLER, 2, 1, "other", {'\xeb', '\xfe'}}},
    };
    struct jit_code *code = jit_code_new(JIT_DUMP, cursor_over(&dump, sizeof dump), true);
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_store(toy, 40, root);
    toy->sample.find_code_cfi = find_in_dump;
    toy->sample.code_context = code;
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
    assert_int_equal(toy->methods[1], UNSPOOL_METHOD_CFI);
    assert_walk(toy, NO_INFO, CALLER);
    jit_code_free(code);
}

//   0  return into `root`   <- sp
TEST(a_closure_of_libffi_has_no_frame)
{
    // endbr64; lea -11(%rip), %r10; jmp *7(%rip)
    static const char code[32] = "\xf3\x0f\x1e\xfa\x4c\x8d\x15\xf5\xff\xff\xff\xff\x25\x07";
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t root = toy_call_in(toy, toy_add_root(toy));
    toy_store(toy, 0, root);
    set_code(toy, code, sizeof code);
    assert_walk(toy, ROOT, TOY_GENERATED, root - 1);
    assert_walk(toy, ROOT, TOY_GENERATED + 4, root - 1);
    assert_walk(toy, ROOT, TOY_GENERATED + 11, root - 1);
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
        cmocka_unit_test(a_rule_lasts_as_long_as_all_the_code_that_it_came_from),
        cmocka_unit_test(a_return_address_in_generated_code_must_follow_a_call),
        cmocka_unit_test(a_jitdump_describes_what_instructions_do_not),
        cmocka_unit_test(a_closure_of_libffi_has_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
