// SPDX-License-Identifier: GPL-3.0-or-later
// Go's table in the layouts of 1.18, 1.20 and 1.26, of which a machine has a compiler for one.
#include "unit.h"
#include "unwind/tables/go.h"

enum {
    TEXT = 0x401000
};

// Three functions of 0x100 bytes. Each grows its frame to 24 bytes after its first four.
struct section {
    uint64_t unrelated_data[3];
    uint32_t magic;
    uint8_t zeros[2], instruction_unit, word_size;
    uint64_t count, file_count, text, names, units, files, values, functions;
    char name_bytes[8];
    uint8_t value_bytes[8];
    uint32_t list[7];
    struct record {
        uint32_t start, name, unused[2], frame_sizes;
        uint8_t rest[24];
    } records[3];
};

#define FROM_HEADER(field) (offsetof(struct section, field) - offsetof(struct section, magic))

static void check_layout(uint32_t magic, unsigned flags_offset, bool has_text_in_header)
{
    struct section section = {
        .magic = magic,
        .instruction_unit = 1,
        .word_size = 8,
        .count = 3,
        .text = has_text_in_header ? TEXT : 0,
        .names = FROM_HEADER(name_bytes),
        .values = FROM_HEADER(value_bytes),
        .functions = FROM_HEADER(list),
        .name_bytes = "main.f",
        .value_bytes = {0, 2, 4, 48, 0xfc, 1, 0},
        .list[6] = 0x300,
    };
    for (unsigned i = 0; i < 3; i++) {
        section.list[2 * i] = 0x100 * i;
        section.list[2 * i + 1] = sizeof section.list + i * sizeof(struct record);
        section.records[i] = (struct record){.start = 0x100 * i, .frame_sizes = 1};
        // None, "top frame" and "writes sp".
        section.records[i].rest[flags_offset - offsetof(struct record, rest)] = i;
    }
    const uint64_t module_data[23] = {[22] = has_text_in_header ? 0 : TEXT};
    struct go_table go = {0};
    go_table_read(&go, (struct region){(const uint8_t *)&section, 0, sizeof section},
                  (struct region){(const uint8_t *)module_data, 0, sizeof module_data});

    struct go_function function;
    assert_true(go_table_function_at(&go, TEXT + 0x1ff, &function));
    assert_int_equal(function.start, TEXT + 0x100);
    assert_int_equal(function.end, TEXT + 0x200);

    const struct code none = {.word_size = 8};
    struct rule rule = {0};
    assert_false(go_table_find_rule(&go, &arch_x86_64, &none, TEXT - 1, &rule));
    assert_false(go_table_find_rule(&go, &arch_x86_64, &none, TEXT + 0x300, &rule));
    assert_true(go_table_find_rule(&go, &arch_x86_64, &none, TEXT + 3, &rule));
    assert_int_equal(rule.cfa.offset, 8);
    assert_true(go_table_find_rule(&go, &arch_x86_64, &none, TEXT + 4, &rule));
    assert_int_equal(rule.cfa.offset, 32);
    assert_false(rule_is_root(&rule));
    assert_true(go_table_find_rule(&go, &arch_x86_64, &none, TEXT + 0x100, &rule));
    assert_true(rule_is_root(&rule));
    assert_true(go_table_find_rule(&go, &arch_x86_64, &none, TEXT + 0x2ff, &rule));
    assert_int_equal(rule.stop, UNSPOOL_STOP_OTHER_STACK);
}

static void every_layout_gives_the_same_rules(__attribute__((unused)) void **state)
{
    check_layout(0xfffffff0, 37, true);
    check_layout(0xfffffff1, 41, true);
    check_layout(0xfffffff1, 41, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layout_gives_the_same_rules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
