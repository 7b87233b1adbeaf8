// SPDX-License-Identifier: GPL-3.0-or-later
// The quick search of x86 code for references, on code whose references are known.
#include "unit.h"
#include "unwind/arch/x86/function_guess.h"
#include "unwind/arch/x86/x86.h"

enum {
    SLOT_SIZE = 21, // odd, so that instructions lie at every place in a block
    SLOTS = 4000,
    CODE_START = 0x1ff0000,
    TABLE = 0x3000000,
};

struct tally {
    uint64_t count, sum;
};

static void add(void *context, struct xref xref)
{
    struct tally *tally = context;
    tally->count++;
    tally->sum += xref.from * (xref.to + xref.kind);
}

// A call, a jump, a LEA and a MOV take turns, and each ends its slot. NOPs fill the rest.
static struct xref write_slot(uint8_t *slot, unsigned index, uint8_t word_size, uint64_t to)
{
    static const char *const openings[] = {"\x90\x90\xe8", "\x90\x90\xe9", "\x90\x8d\x05",
                                           "\x90\x90\xb8", "\x90\x8d\x83"};
    unsigned form = index % 4 == 2 && word_size == 4 ? 4 : index % 4;
    uint64_t end = CODE_START + (index + 1) * SLOT_SIZE;
    uint32_t operand = to - (form == 4 ? TABLE : form == 3 ? 0 : end);
    memset(slot, 0x90, SLOT_SIZE);
    memcpy(mempcpy(slot + SLOT_SIZE - 7, openings[form], 3), &operand, sizeof operand);
    return (struct xref){end - (index % 4 == 2 ? 6 : 5), to,
                         form == 0   ? XREF_CALL
                         : form == 1 ? XREF_JUMP
                                     : XREF_ADDRESS};
}

// The targets lie at the very ends of the range, and just below it.
static void compare(uint8_t word_size, uint64_t start, uint64_t width)
{
    static uint8_t bytes[SLOTS * SLOT_SIZE];
    const uint64_t targets[] = {start, start + width - 1, start - 1};
    struct tally written = {0}, found = {0};
    for (unsigned i = 0; i < SLOTS; i++) {
        uint64_t to = targets[(i + 1) % 3];
        struct xref xref = write_slot(bytes + i * SLOT_SIZE, i, word_size, to);
        if (to >= start)
            add(&written, xref);
    }
    x86_find_xrefs(
        &(struct code){CODE_START, cursor_over(bytes, sizeof bytes), .word_size = word_size},
        &(struct xref_search){0, UINT64_MAX, start, start + width, ~0U, true, TABLE, .visit = add,
                              .context = &found});
    assert_int_equal(found.count, written.count);
    assert_int_equal(found.sum, written.sum);
}

static void every_reference_is_found(__attribute__((unused)) void **state)
{
    static const uint64_t starts[] = {0xff0000, 0x1fdffff, 0x2ffff00};
    static const uint64_t widths[] = {0x200, 0x1ffff, 0x800000, 0x1000000};
    for (unsigned i = 0; i < 3 * 4 * 2; i++)
        compare(i % 2 ? 4 : 8, starts[i / 2 % 3], widths[i / 6]);
}

static void a_call_outweighs_a_lea_before_or_after_it(__attribute__((unused)) void **state)
{
    static const uint8_t bytes[] = {0x8d, 0x05, 12,   0, 0, 0, 0xe8, 7,    0,    0,
                                    0,    0x8d, 0x05, 1, 0, 0, 0,    0xc3, 0x90, 0xc3};
    const struct code code = {CODE_START, cursor_over(bytes, sizeof bytes), .word_size = 8};
    struct function_guess guess;
    assert_true(function_guess_start(&code, CODE_START + 19, &guess));
    assert_int_equal(guess.start, CODE_START + 18);
    assert_true(guess.is_called);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_reference_is_found),
                                       cmocka_unit_test(a_call_outweighs_a_lea_before_or_after_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
