// SPDX-License-Identifier: GPL-3.0-or-later
// What the library's header promises about sizes of structs, and about memory in pieces.
#include "toy_test.h"

#include <errno.h>
#include <glib.h>

#define FRAME_OF_32 BYTES(DW_CFA_def_cfa_offset, 32)

struct program {
    uint64_t leaf, middle, root;
};

//  24  return into `middle`
//  56  return into `middle`
//  88  return into `root`
static struct program add_program(struct toy *toy)
{
    struct program program = {.leaf = toy_add_function(toy, FRAME_OF_32)};
    program.middle = toy_add_function(toy, FRAME_OF_32);
    program.root = toy_add_root(toy);
    toy_store(toy, 24, toy_call_before(toy, program.middle + 9));
    toy_store(toy, 56, toy_call_before(toy, program.middle + 9));
    toy_store(toy, 88, program.root + 5);
    toy->sample.ip = program.leaf;
    toy_open(toy);
    return program;
}

// The struct as a caller with another header has it, in a block that ends where it does.
static void *resize(const void *original, size_t size, uint8_t tail)
{
    size_t own_size = *(const size_t *)original;
    uint8_t *copy = memset(g_malloc(MAX(size, sizeof size)), tail, size);
    memcpy(copy, original, MIN(size, own_size));
    return memcpy(copy, &size, sizeof size);
}

// Each gives 0, or the errno with which the struct was refused.
typedef int attempt_function(struct toy *toy, size_t size, uint8_t tail);

static int walk(struct toy *toy, const struct unspool_space *space,
                const struct unspool_sample *sample)
{
    unspool_prefetch(toy->walker, space, sample);
    errno = 0;
    enum unspool_stop stop = unspool_walk(toy->walker, space, sample, &toy->trace);
    assert_true(stop == UNSPOOL_STOP_ROOT || stop == UNSPOOL_STOP_BAD_ARGUMENT);
    assert_int_equal(toy->trace.count, stop == UNSPOOL_STOP_ROOT ? 4 : 0);
    return stop == UNSPOOL_STOP_ROOT ? 0 : errno;
}

static int try_sample(struct toy *toy, size_t size, uint8_t tail)
{
    g_autofree struct unspool_sample *sample = resize(&toy->sample, size, tail);
    return walk(toy, &toy->space, sample);
}

static int try_space(struct toy *toy, size_t size, uint8_t tail)
{
    g_autofree struct unspool_space *space = resize(&toy->space, size, tail);
    int result = walk(toy, space, &toy->sample);
    uint64_t root = TOY_BASE + TOY_CODE + 2 * TOY_FUNCTION_SIZE + 4;
    assert_int_equal(unspool_is_root(toy->walker, space, root), result == 0);
    return result;
}

static int try_module_options(struct toy *toy, size_t size, uint8_t tail)
{
    const struct unspool_module_options own = {.size = sizeof own};
    g_autofree struct unspool_module_options *options = resize(&own, size, tail);
    struct unspool_module *module = unspool_module_open(toy->elf, options);
    int result = module ? 0 : errno;
    unspool_module_close(module);
    return result;
}

static int try_orc_options(struct toy *toy, size_t size, uint8_t tail)
{
    const struct unspool_orc_options own = {.size = sizeof own};
    g_autofree struct unspool_orc_options *options = resize(&own, size, tail);
    assert_null(unspool_orc_open(toy->elf, options));
    return errno == ENOENT ? 0 : errno; // it got as far as looking for tables
}

TEST(every_struct_with_a_size_is_checked)
{
    static const struct {
        attempt_function *attempt;
        size_t least, own;
    } structs[] = {
        {try_sample, offsetof(struct unspool_sample, stack_hit_limit),
         sizeof(struct unspool_sample)},
        {try_space, offsetof(struct unspool_space, context), sizeof(struct unspool_space)},
        {try_module_options, sizeof(size_t), sizeof(struct unspool_module_options)},
        {try_orc_options, offsetof(struct unspool_orc_options, context),
         sizeof(struct unspool_orc_options)},
    };
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    add_program(toy);
    for (size_t i = 0; i < G_N_ELEMENTS(structs); i++) {
        attempt_function *attempt = structs[i].attempt;
        size_t least = structs[i].least, own = structs[i].own;
        // The first also fills the cache, which then answers for a space without its context.
        assert_int_equal(attempt(toy, own, 0), 0);
        assert_int_equal(attempt(toy, least, 0), 0);
        assert_int_equal(attempt(toy, own + 16, 0), 0);
        assert_int_equal(attempt(toy, 0, 0), EINVAL);
        assert_int_equal(attempt(toy, least - sizeof(size_t), 0), EINVAL);
        assert_int_equal(attempt(toy, own - 1, 0), EINVAL);
        assert_int_equal(attempt(toy, own + 16, 1), E2BIG);
        assert_int_equal(attempt(toy, 1 << 20, 0), E2BIG);
    }
}

static Elf *count_request(void *requests)
{
    ++*(int *)requests;
    return NULL;
}

TEST(fields_beyond_the_size_are_read_as_zero)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    struct program program = add_program(toy);
    toy->sample.event_ip = program.root;
    assert_int_equal(toy_walk(toy, program.leaf), UNSPOOL_STOP_STACK_MOVED);
    toy->sample.size = offsetof(struct unspool_sample, event_ip);
    assert_int_equal(toy_walk(toy, program.leaf), UNSPOOL_STOP_ROOT);

    for (int is_whole = 0; is_whole <= 1; is_whole++) {
        int requests = 0;
        struct unspool_module_options options = {is_whole ? sizeof options : sizeof options.size,
                                                 count_request, &requests};
        struct unspool_module *module = unspool_module_open(toy->elf, &options);
        uint64_t start, end;
        assert_false(unspool_module_find_function(module, TOY_FRAMES - 1, &start, &end));
        assert_int_equal(requests, is_whole);
        unspool_module_close(module);
    }
}

TEST(a_stack_may_be_cut_anywhere)
{
    enum {
        SIZE = 96
    };
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    struct program at = add_program(toy);
    for (size_t first = 0; first <= SIZE; first++) {
        for (size_t second = first; second <= SIZE; second++) {
            // Blocks of their own, so that no piece can be read through its neighbour.
            g_autofree void *low = g_memdup2(toy->stack, first);
            g_autofree void *middle = g_memdup2(toy->stack + first, second - first);
            g_autofree void *high = g_memdup2(toy->stack + second, SIZE - second);
            toy->sample.stack = low;
            toy->sample.stack_size = first;
            toy_set_piece(toy, 0, UNSPOOL_PIECE_STACK, TOY_STACK + first, middle, second - first);
            toy_set_piece(toy, 1, UNSPOOL_PIECE_STACK, TOY_STACK + second, high, SIZE - second);
            assert_walk(toy, ROOT, at.leaf, at.middle + 8, at.middle + 8, at.root + 4);
            assert_stack_pointers(toy, TOY_STACK, TOY_STACK + 32, TOY_STACK + 64, TOY_STACK + 96);
        }
    }
}

TEST(only_the_words_that_rules_need_must_be_there)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    struct program at = add_program(toy);
    toy->sample.stack_size = 0;
    for (size_t i = 0; i < 3; i++)
        toy_set_piece(toy, i, UNSPOOL_PIECE_STACK, TOY_STACK + 24 + 32 * i,
                      toy->stack + 24 + 32 * i, 8);
    assert_walk(toy, ROOT, at.leaf, at.middle + 8, at.middle + 8, at.root + 4);
    toy->pieces[2].size = 7;
    assert_walk(toy, PAGE_NOT_RESIDENT, at.leaf, at.middle + 8, at.middle + 8);
    toy->pieces[1].kind = UNSPOOL_PIECE_CODE;
    assert_walk(toy, PAGE_NOT_RESIDENT, at.leaf, at.middle + 8);
}

TEST(a_hole_tells_an_absent_page_from_the_end_of_a_read)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    struct program at = add_program(toy);
    toy->sample.stack_size = 32;
    toy->sample.stack_hit_limit = true;
    toy_set_piece(toy, 0, UNSPOOL_PIECE_HOLE, TOY_STACK + 32, NULL, 24);
    assert_walk(toy, COPY_TOO_SHORT, at.leaf, at.middle + 8);
    toy->pieces[0].size = 32;
    assert_walk(toy, PAGE_NOT_RESIDENT, at.leaf, at.middle + 8);
    toy_set_piece(toy, 1, UNSPOOL_PIECE_STACK, TOY_STACK + 56, toy->stack + 56, 8);
    assert_walk(toy, COPY_TOO_SHORT, at.leaf, at.middle + 8, at.middle + 8);
}

// Each of three stacks holds the stack pointer of the next, and a return address.
TEST(a_stack_that_was_left_is_not_entered_again)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t hop =
        toy_add_function(toy, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + X86_64_SP, 2));
    const uint64_t second = 0x30000000, third = 0x20000000;
    const uint64_t words[][2] = {{second, toy_call_before(toy, hop + 4)},
                                 {third, toy_call_before(toy, hop + 8)},
                                 {second, toy_call_before(toy, hop + 12)}};
    toy->sample.stack = words[0];
    toy->sample.stack_size = sizeof words[0];
    toy_set_piece(toy, 0, UNSPOOL_PIECE_STACK, second, words[1], sizeof words[1]);
    toy_set_piece(toy, 1, UNSPOOL_PIECE_STACK, third, words[2], sizeof words[2]);
    assert_walk(toy, OTHER_STACK, hop, hop + 3, hop + 7, hop + 11);
    assert_stack_pointers(toy, TOY_STACK, second, third, second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_struct_with_a_size_is_checked),
        cmocka_unit_test(fields_beyond_the_size_are_read_as_zero),
        cmocka_unit_test(a_stack_may_be_cut_anywhere),
        cmocka_unit_test(only_the_words_that_rules_need_must_be_there),
        cmocka_unit_test(a_hole_tells_an_absent_page_from_the_end_of_a_read),
        cmocka_unit_test(a_stack_that_was_left_is_not_entered_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
