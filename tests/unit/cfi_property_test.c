// SPDX-License-Identifier: GPL-3.0-or-later
// Seeded properties of the CFI parser, the expression evaluator and the cache. Each test writes
// random input together with what it must mean, which it works out on its own.
#include "toy_test.h"
#include "unwind/frame/expression.h"
#include "unwind/tables/cfi/sections.h"
#include "unwind/walk/rule_cache.h"

#include <glib.h>

struct writer {
    GRand *random;
    uint8_t bytes[1024];
    size_t size;
};

static unsigned below(struct writer *writer, unsigned limit)
{
    return g_rand_int_range(writer->random, 0, limit);
}

static void put(struct writer *writer, const void *bytes, size_t size)
{
    assert_true(writer->size + size <= sizeof writer->bytes);
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

// A value that is not negative reads the same as an unsigned one.
static void put_leb128(struct writer *writer, int64_t value)
{
    for (; value < -64 || value > 63; value >>= 7)
        put(writer, BYTES((value & 0x7f) | 0x80));
    put(writer, BYTES(value & 0x7f));
}

static void write_cfa(struct writer *writer, struct location *cfa)
{
    unsigned form = below(writer, 5);
    const uint8_t opcodes[] = {DW_CFA_def_cfa_register, DW_CFA_def_cfa, DW_CFA_def_cfa_sf,
                               DW_CFA_def_cfa_offset, DW_CFA_def_cfa_offset_sf};
    put(writer, &opcodes[form], 1);
    if (form <= 2) {
        cfa->base = below(writer, X86_64_IP);
        put_leb128(writer, cfa->base);
    }
    if (form >= 1) {
        cfa->offset = 8 * below(writer, 100000);
        put_leb128(writer, form % 2 ? cfa->offset : cfa->offset / -8);
    }
}

static struct location write_register(struct writer *writer, uint8_t number)
{
    int factor = below(writer, 64), other = below(writer, X86_64_IP);
    switch (below(writer, 10)) {
    case 0:
        put(writer, BYTES(DW_CFA_offset + number, factor));
        return location_memory(BASE_CFA, -8 * factor);
    case 1:
        put(writer, BYTES(DW_CFA_offset_extended_sf, number, -factor & 0x7f));
        return location_memory(BASE_CFA, 8 * factor);
    case 2:
        put(writer, BYTES(DW_CFA_GNU_negative_offset_extended, number, factor));
        return location_memory(BASE_CFA, 8 * factor);
    case 3:
        put(writer, BYTES(DW_CFA_val_offset, number, factor));
        return location_value(BASE_CFA, -8 * factor);
    case 4:
        put(writer, BYTES(DW_CFA_register, number, other));
        return location_value(other, 0);
    case 5:
        put(writer, BYTES(DW_CFA_expression, number, 2, DW_OP_breg0 + other, factor));
        return location_memory(other, factor);
    case 6:
        put(writer, BYTES(DW_CFA_undefined, number));
        return location_undefined();
    case 7:
        put(writer, BYTES(DW_CFA_same_value, number));
        break;
    case 8:
        put(writer, BYTES(DW_CFA_restore_extended, number));
        break;
    default:
        put(writer, BYTES(DW_CFA_restore + number));
    }
    return (struct location){0};
}

static void write_advance(struct writer *writer)
{
    unsigned form = below(writer, 4); // one byte on, with an operand of 0, 1, 2 or 4 bytes
    const uint8_t bytes[] = {form ? DW_CFA_set_loc + form : DW_CFA_advance_loc + 1, 1, 0, 0, 0};
    put(writer, bytes, 1 + (1 << form) / 2);
}

// Writes a row for each byte of a function.
static void write_rows(struct writer *writer, struct rule rows[TOY_FUNCTION_SIZE])
{
    struct rule row = {.cfa = location_value(X86_64_SP, 8)}, remembered[4];
    unsigned depth = 0;
    for (unsigned i = 0; i < TOY_FUNCTION_SIZE; i++) {
        unsigned choice = below(writer, 8), number = below(writer, X86_64_IP);
        if (choice == 0 && depth < G_N_ELEMENTS(remembered)) {
            put(writer, BYTES(DW_CFA_remember_state));
            remembered[depth++] = row;
        } else if (choice == 1 && depth > 0) {
            put(writer, BYTES(DW_CFA_restore_state));
            row = remembered[--depth];
        } else if (choice < 4) {
            write_cfa(writer, &row.cfa);
        } else {
            row.registers[number] = write_register(writer, number);
        }
        rows[i] = row;
        write_advance(writer);
    }
}

TEST(every_address_gets_the_row_that_was_written)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 500; round++) {
        struct writer writer = {.random = random};
        struct rule rows[TOY_FUNCTION_SIZE], rule;
        write_rows(&writer, rows);
        OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
        toy_add_function(toy, writer.bytes, writer.size);
        toy_open(toy);
        const struct cfi_table *table;
        struct fde fde;
        assert_false(module_find_fde(toy->module, TOY_CODE - 1, &table, &fde));
        assert_true(module_find_fde(toy->module, TOY_CODE, &table, &fde));
        for (unsigned i = 0; i < TOY_FUNCTION_SIZE; i++) {
            assert_int_equal(cfi_find_fde(table, TOY_CODE + i, &fde), TABLE_FOUND);
            assert_true(cfi_run(table, &fde, TOY_CODE + i, &rule));
            assert_memory_equal(&rule.cfa, &rows[i].cfa, sizeof rule.cfa);
            assert_memory_equal(rule.registers, rows[i].registers, sizeof rule.registers);
        }
        assert_int_equal(cfi_find_fde(table, TOY_CODE + TOY_FUNCTION_SIZE, &fde), TABLE_ABSENT);
    }
}

// Sixteen bits, so that nothing below overflows in the test's own arithmetic.
static int64_t write_operand(struct writer *writer)
{
    int64_t value = (int16_t)g_rand_int(writer->random) >> below(writer, 16);
    unsigned form = below(writer, 4);
    const uint8_t opcodes[] = {DW_OP_consts, DW_OP_const2s, DW_OP_const4s, DW_OP_const8s};
    put(writer, &opcodes[form], 1);
    if (form)
        put(writer, &value, 1 << form);
    else
        put_leb128(writer, value);
    return value;
}

// Writes code that leaves one more value on the stack, and returns that value.
static int64_t write_expression(struct writer *writer, unsigned depth)
{
    if (depth == 0)
        return write_operand(writer);
    int64_t a = write_expression(writer, depth - 1), b = write_operand(writer);
    const struct {
        uint8_t code[8];
        unsigned size;
        int64_t result;
    } choices[] = {
        {{DW_OP_plus}, 1, a + b},
        {{DW_OP_minus}, 1, a - b},
        {{DW_OP_swap, DW_OP_minus}, 2, b - a},
        {{DW_OP_mul}, 1, a * b},
        {{DW_OP_lit0 + 1, DW_OP_or, DW_OP_div}, 3, a / (b | 1)},
        {{DW_OP_drop, DW_OP_abs, DW_OP_lit0 + 7, DW_OP_mod}, 4, llabs(a) % 7},
        {{DW_OP_not, DW_OP_and}, 2, a & ~b},
        {{DW_OP_neg, DW_OP_xor}, 2, a ^ -b},
        {{DW_OP_lit0 + 7, DW_OP_and, DW_OP_shl}, 3, a * (1 << (b & 7))},
        {{DW_OP_lit0 + 7, DW_OP_and, DW_OP_shra}, 3, a >> (b & 7)},
        {{DW_OP_drop, DW_OP_const1u, 60, DW_OP_shr}, 4, (uint64_t)a >> 60},
        {{DW_OP_lt}, 1, a < b},
        {{DW_OP_le}, 1, a <= b},
        {{DW_OP_gt}, 1, a > b},
        {{DW_OP_ge}, 1, a >= b},
        {{DW_OP_eq}, 1, a == b},
        {{DW_OP_ne, DW_OP_plus_uconst, 100}, 3, (a != b) + 100},
        {{DW_OP_over, DW_OP_plus, DW_OP_plus}, 3, 2 * a + b},
        {{DW_OP_pick, 1, DW_OP_minus, DW_OP_plus}, 4, b},
        {{DW_OP_dup, DW_OP_neg, DW_OP_rot, DW_OP_minus, DW_OP_plus}, 5, a - 2 * b},
        {{DW_OP_bra, 1, 0, DW_OP_neg}, 4, b ? a : -a},
        {{DW_OP_skip, 1, 0, DW_OP_swap, DW_OP_drop}, 5, a},
        {{DW_OP_drop, DW_OP_bregx, X86_64_SP, 1, DW_OP_deref_size, 2, DW_OP_plus}, 7, a + 0x0302},
    };
    unsigned choice = below(writer, G_N_ELEMENTS(choices));
    put(writer, choices[choice].code, choices[choice].size);
    return choices[choice].result;
}

TEST(an_expression_has_the_value_that_c_gives_it)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const uint8_t stack[] = {1, 2, 3, 4};
    struct frame_state frame = {
        .arch = &arch_x86_64,
        .known = 1 << X86_64_SP,
        .registers = {[X86_64_SP] = TOY_STACK},
        .memory.stack = {stack, TOY_STACK, sizeof stack},
    };
    for (unsigned round = 0; round < 100000; round++) {
        struct writer writer = {.random = random};
        int64_t expected = write_expression(&writer, round % 4);
        uint64_t result;
        struct cursor code = cursor_over(writer.bytes, writer.size);
        assert_int_equal(expression_evaluate(code, &frame, NULL, &result), STOP_NONE);
        assert_int_equal(result, expected);
    }
}

// Mostly a rule that compilers write, and now and then a twist that the fast path cannot take.
static void write_frame(struct writer *writer, const struct arch *arch)
{
    uint8_t bases[] = {arch->sp, arch->sp, arch->sp, arch->sp, arch->sp, arch->fp, arch->fp, 3};
    uint8_t twisted[] = {arch->sp, arch->fp, 3, arch->link_register_bit ? AARCH64_LR : arch->ip};
    put(writer,
        BYTES(DW_CFA_def_cfa, bases[below(writer, 8)], arch->word_size * (1 + below(writer, 6))));
    if (arch->link_register_bit)
        put(writer, BYTES(DW_CFA_offset + AARCH64_LR, 1));
    if (below(writer, 2))
        put(writer,
            BYTES(DW_CFA_offset + arch->fp, 2, DW_CFA_offset + 3, below(writer, 2) ? 2 : 3));
    if (below(writer, 8) == 0)
        write_register(writer, twisted[below(writer, 4)]);
}

// Most words lead to code, so that walks go some way. The others point further up the stack.
static void fill_stack(struct writer *writer, struct toy *toy)
{
    size_t word = toy->arch->word_size;
    for (size_t offset = 0; offset < TOY_STACK_SIZE; offset += word) {
        uint64_t code = TOY_BASE + TOY_CODE + below(writer, 32) * TOY_FUNCTION_SIZE + 0x24;
        uint64_t link = TOY_STACK + offset + word * below(writer, 12) - word;
        unsigned choice = below(writer, 32);
        toy_store(toy, offset, choice < 8 ? link : choice == 8 ? TOY_GENERATED + 8 : code);
    }
    for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
        if (number != toy->arch->sp)
            toy_set_register(toy, number, TOY_STACK + word * below(writer, 8));
    toy->sample.stack_size = below(writer, 2) ? TOY_STACK_SIZE : below(writer, 200);
}

static void walk_at_random(bool is_damaged)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    unsigned stops[UNSPOOL_STOP_COUNT] = {0}, long_walks = 0;
    for (unsigned round = 0; round < 300; round++) {
        OWNED(toy) *toy = toy_new(round % 3);
        struct writer writer = {.random = random};
        for (unsigned i = 0; i < 31; i++, writer.size = 0) {
            write_frame(&writer, toy->arch);
            toy_call_in(toy, toy_add_frame(toy, i == 0, writer.bytes, writer.size));
        }
        toy_add_root(toy);
        for (unsigned i = 0; is_damaged && i < 2; i++)
            toy->file[TOY_FRAMES + below(&writer, toy->frames_end - TOY_FRAMES)] =
                below(&writer, 256);
        for (unsigned i = 0; i < 100; i++) {
            fill_stack(&writer, toy);
            enum unspool_stop stop =
                toy_walk(toy, TOY_BASE + TOY_CODE + below(&writer, 32 * TOY_FUNCTION_SIZE));
            assert_int_not_equal(stop, UNSPOOL_STOP_COUNT);
            stops[stop]++;
            long_walks += toy->trace.count >= 5;
        }
    }
    assert_true(long_walks > 500 && stops[UNSPOOL_STOP_ROOT] > 500);
    assert_int_equal(stops[UNSPOOL_STOP_DAMAGED_INFO] > 0, is_damaged);
}

TEST(the_fast_path_equals_the_general_one)
{
    walk_at_random(false);
}

TEST(damaged_tables_end_every_walk_with_a_reason)
{
    walk_at_random(true);
}

TEST(the_rule_cache_keeps_equal_rules_once_and_has_a_limit)
{
    struct rule_cache cache;
    assert_true(rule_cache_init(&cache));
    struct site site = {.kind = SITE_RETURN};
    while (rule_cache_add(&cache, &site,
                          &(struct rule){.cfa = location_value(X86_64_SP, site.key / 2)}))
        site.key++;
    assert_int_equal(cache.rule_count, (site.key + 1) / 2);
    while (site.key-- > 0) {
        assert_true(rule_cache_find(&cache, &site));
        assert_int_equal(cache.rules[site.facts.rule].rule.cfa.offset, site.key / 2);
    }
    rule_cache_empty(&cache);
    site.key = 0;
    assert_false(rule_cache_find(&cache, &site));
    assert_true(rule_cache_add(&cache, &site, &(struct rule){0}));
    rule_cache_destroy(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_gets_the_row_that_was_written),
        cmocka_unit_test(an_expression_has_the_value_that_c_gives_it),
        cmocka_unit_test(the_fast_path_equals_the_general_one),
        cmocka_unit_test(damaged_tables_end_every_walk_with_a_reason),
        cmocka_unit_test(the_rule_cache_keeps_equal_rules_once_and_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
