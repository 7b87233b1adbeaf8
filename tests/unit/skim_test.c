// SPDX-License-Identifier: GPL-3.0-or-later
// The quick measure of x86 instructions, held against the decoder.
#include "unit.h"
#include "unwind/arch/x86/decoder.h"
#include "unwind/arch/x86/skim.h"

#include <stdio.h>

// Returns how many of the instructions that start with these bytes were measured.
static unsigned compare_forms(uint8_t word_size, const char *prefixes)
{
    static const uint8_t operands[][2] = {{0x00}, {0x04, 0x24}, {0x04, 0x25}, {0x05},
                                          {0x44}, {0x85},       {0xc4},       {0xd5}};
    unsigned measured = 0;
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        for (size_t i = 0; i < sizeof operands / sizeof *operands; i++) {
            uint8_t bytes[20] = {0}, *at = mempcpy(bytes, prefixes, strlen(prefixes));
            *at = opcode;
            memcpy(at + 1, operands[i], sizeof operands[i]);
            struct code code = {0, cursor_over(bytes, sizeof bytes), .word_size = word_size};
            struct instruction decoded;
            unsigned length = code_skim_length(&code, 0);
            if (!length || !code_decode(&code, 0, &decoded))
                continue;
            assert_int_equal(length, decoded.end);
            struct flow flow;
            uint64_t target;
            if (code_skim_flow(&code, 0, &flow)) {
                assert_int_equal(flow.falls_through, instruction_falls_through(&decoded));
                assert_int_equal(flow.is_return, decoded.info.meta.category == ZYDIS_CATEGORY_RET);
                assert_int_equal(flow.has_target, instruction_target(&decoded, &target));
                assert_true(!flow.has_target || flow.target == target);
            }
            code.bytes = cursor_over(bytes, length - 1);
            assert_int_equal(code_skim_length(&code, 0), 0);
            measured++;
        }
    }
    return measured;
}

static void every_length_and_target_is_the_decoders(__attribute__((unused)) void **state)
{
    static const char *const legacy[] = {"", "\x66", "\xf2", "\xf3"};
    static const char *const rex[] = {"", "\x41", "\x48"}, *const escape[] = {"", "\x0f"};
    for (unsigned i = 0; i < 4 * 3 * 2; i++) {
        char prefixes[4];
        snprintf(prefixes, sizeof prefixes, "%s%s%s", legacy[i % 4], rex[i / 4 % 3],
                 escape[i / 12]);
        assert_true(compare_forms(8, prefixes) > 500);
        compare_forms(4, prefixes);
    }
}

static void so_is_that_of_every_vector_instruction(__attribute__((unused)) void **state)
{
    static const char *const prefixes[] = {
        "\x66\x0f\x38",     "\x66\x0f\x3a",     "\xc5\xf8",         "\xc5\xf9",
        "\xc5\xfb",         "\xc5\xfc",         "\xc5\xfe",         "\xc4\xe1\xf9",
        "\xc4\xe2\x79",     "\xc4\xe3\x7d",     "\x62\xf1\x7c\x48", "\x62\xf1\xfd\x48",
        "\x62\xf2\x7d\x48", "\x62\xf3\x7d\x48",
    };
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        assert_true(compare_forms(8, prefixes[i]) > 50);
        compare_forms(4, prefixes[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_length_and_target_is_the_decoders),
                                       cmocka_unit_test(so_is_that_of_every_vector_instruction)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
