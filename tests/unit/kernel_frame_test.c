// SPDX-License-Identifier: GPL-3.0-or-later
// Links of the chains that x86-64 kernels make by frame pointers. The guests test aarch64.
#include "toy_test.h"
#include "unwind/lookup/kernel_frame.h"

#define PROLOGUE "\x55\x48\x89\xe5" // push %rbp; mov %rsp, %rbp
#define EPILOGUE "\x5d\xc3"         // pop %rbp; ret
#define CALL_RAX "\xff\xd0"
#define NOP "\x90"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    FAR = 1 << 16, // further than any function is long
};

struct text {
    uint8_t bytes[2 * FAR];
    uint64_t end;
    struct code code;
};

static void text_start(struct text *text)
{
    memset(text->bytes, 0xcc, sizeof text->bytes);
    text->end = 16;
    text->code = (struct code){0, cursor_over(text->bytes, sizeof text->bytes), .word_size = 8};
}

// Returns where the bytes start.
static uint64_t put_bytes(struct text *text, const void *bytes, size_t size)
{
    memcpy(text->bytes + text->end, bytes, size);
    return (text->end += size) - size;
}
#define PUT(text, bytes) put_bytes(text, bytes, sizeof(bytes) - 1)

// Returns where the instruction ends.
static uint64_t put_branch(struct text *text, uint8_t opcode, uint64_t target)
{
    put_bytes(text, &opcode, 1);
    uint32_t distance = target - (text->end + sizeof distance);
    return put_bytes(text, &distance, sizeof distance) + sizeof distance;
}

// A function with a frame that makes one call. Returns that call's return address.
static uint64_t put_caller(struct text *text, uint64_t callee, uint64_t *start)
{
    *start = PUT(text, PROLOGUE);
    uint64_t return_address = put_branch(text, OPCODE_CALL, callee);
    PUT(text, EPILOGUE);
    return return_address;
}

static enum kernel_link judge(const struct text *text, uint64_t interrupted, uint64_t next)
{
    return kernel_link_judge(&arch_x86_64, &text->code, interrupted, next);
}

static uint64_t find_caller(const struct text *text, uint64_t interrupted, uint64_t next)
{
    return kernel_link_find_caller(&arch_x86_64, &text->code, interrupted, next);
}

TEST(the_caller_is_missing_before_the_prologue_ends_and_after_the_epilogue)
{
    struct text text;
    text_start(&text);
    uint64_t function = PUT(&text, PROLOGUE NOP EPILOGUE), middle, outer;
    uint64_t in_middle = put_caller(&text, function, &middle);
    uint64_t in_outer = put_caller(&text, middle, &outer);
    for (uint64_t *offset = (uint64_t[]){0, 1, 6, FAR}; *offset != FAR; offset++) {
        assert_int_equal(judge(&text, function + *offset, in_outer), KERNEL_LINK_SKIPS);
        assert_int_equal(find_caller(&text, function + *offset, in_outer), in_middle - 1);
    }
    assert_int_equal(judge(&text, function + 4, in_middle), KERNEL_LINK_SOUND);
    assert_int_equal(judge(&text, function + 5, in_middle), KERNEL_LINK_SOUND);
}

TEST(thunks_have_no_frame_although_they_call)
{
    struct text text;
    text_start(&text);
    // lea 8(%rsp), %rsp; ret. Then call; int3; mov %rax, (%rsp); ret.
    uint64_t safe_return = PUT(&text, "\x48\x8d\x64\x24\x08\xc3"), return_thunk = text.end;
    put_branch(&text, OPCODE_CALL, safe_return);
    uint64_t retpoline = PUT(&text, "\xe8\x01\0\0\0\xcc\x48\x89\x04\x24\xc3");
    text.end += FAR;
    uint64_t leaf = PUT(&text, NOP), start;
    put_branch(&text, OPCODE_JUMP, return_thunk);
    uint64_t function = PUT(&text, PROLOGUE EPILOGUE);
    uint64_t through_retpoline = put_caller(&text, retpoline, &start);
    assert_int_equal(judge(&text, leaf, through_retpoline), KERNEL_LINK_SKIPS);
    assert_int_equal(judge(&text, retpoline, through_retpoline), KERNEL_LINK_SKIPS);
    assert_int_equal(find_caller(&text, leaf, through_retpoline), 0);
    assert_int_equal(judge(&text, function + 4, through_retpoline), KERNEL_LINK_SOUND);
}

TEST(no_caller_is_guessed)
{
    struct text text;
    text_start(&text);
    uint64_t leaf = PUT(&text, "\xc3"), start;
    uint64_t by_pointer = PUT(&text, PROLOGUE CALL_RAX EPILOGUE);
    assert_int_equal(find_caller(&text, leaf, put_caller(&text, by_pointer, &start)), 0);
    assert_int_equal(find_caller(&text, leaf, by_pointer + 6), 0);
    assert_int_equal(find_caller(&text, leaf, 0), 0);
    // Its call does not return, and the next function does call the leaf.
    uint64_t unreturning = PUT(&text, PROLOGUE CALL_RAX NOP);
    put_caller(&text, leaf, &start);
    assert_int_equal(find_caller(&text, leaf, put_caller(&text, unreturning, &start)), 0);
}

TEST(a_caller_with_two_calls_is_given_by_its_start)
{
    struct text text;
    text_start(&text);
    uint64_t leaf = PUT(&text, "\xc3"), twice = PUT(&text, PROLOGUE), start;
    put_branch(&text, OPCODE_CALL, leaf);
    put_branch(&text, OPCODE_CALL, leaf);
    PUT(&text, EPILOGUE);
    uint64_t trampoline = text.end;
    put_branch(&text, OPCODE_JUMP, twice);
    assert_int_equal(find_caller(&text, leaf, put_caller(&text, trampoline, &start)), twice);
}

TEST(assembly_that_the_call_cannot_reach_is_doubted)
{
    struct text text;
    text_start(&text);
    uint64_t entry = PUT(&text, NOP CALL_RAX "\x48\xcf"), start; // it ends in iretq
    text.end += FAR;
    uint64_t unrelated = put_caller(&text, PUT(&text, PROLOGUE EPILOGUE), &start);
    assert_int_equal(judge(&text, entry, unrelated), KERNEL_LINK_DOUBTFUL);
    assert_int_equal(judge(&text, entry + 3, unrelated), KERNEL_LINK_DOUBTFUL);
    assert_int_equal(judge(&text, entry, 0), KERNEL_LINK_SOUND);
    assert_int_equal(judge(&text, entry + 3, 0), KERNEL_LINK_SOUND);
    assert_int_equal(judge(&text, sizeof text.bytes, 0), KERNEL_LINK_DOUBTFUL);
}

TEST(a_function_may_start_where_a_call_that_never_returns_ends)
{
    struct text text;
    text_start(&text);
    uint64_t handler = PUT(&text, CALL_RAX);
    text.end += FAR;
    uint64_t panic = PUT(&text, PROLOGUE CALL_RAX), start;
    uint64_t ordinary = put_caller(&text, panic, &start);
    PUT(&text, PROLOGUE);
    uint64_t both = put_branch(&text, OPCODE_CALL, panic);
    PUT(&text, PROLOGUE EPILOGUE);
    assert_false(kernel_link_is_interrupted(&arch_x86_64, &text.code, panic + 4, both));
    assert_true(kernel_link_is_interrupted(&arch_x86_64, &text.code, handler + 2, both));
    assert_false(kernel_link_is_interrupted(&arch_x86_64, &text.code, handler + 2, ordinary));
    assert_true(kernel_link_is_interrupted(&arch_x86_64, &text.code, handler + 2, ordinary + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caller_is_missing_before_the_prologue_ends_and_after_the_epilogue),
        cmocka_unit_test(thunks_have_no_frame_although_they_call),
        cmocka_unit_test(no_caller_is_guessed),
        cmocka_unit_test(a_caller_with_two_calls_is_given_by_its_start),
        cmocka_unit_test(assembly_that_the_call_cannot_reach_is_doubted),
        cmocka_unit_test(a_function_may_start_where_a_call_that_never_returns_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
