// SPDX-License-Identifier: GPL-3.0-or-later
// The parts of naming that need no files.
#include "symbols/demangle.h"
#include "symbols/jit/code.h"
#include "symbols/symbol_table.h"

#include "unit.h"

static void demangles_and_drops_suffixes(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"_ZN4shop4fillEi", "shop::fill(int)"},
        {"_ZN4shop4fillEi.part.0.isra.0.cold", "shop::fill(int)"},
        {"_ZNSs4swapERSs@@GLIBCXX_3.4", "std::string::swap(std::string&)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"},
        {"_RNvCs1234_4shop4fill", "shop::fill"},
        {"_D4shop4fillFiZv", "shop.fill(int)"},
        {"_Znot", "_Znot"},
        {"i", "i"},
        {"main.main.func1.2", "main.main.func1.2"},
        {"example.com/shop@v1.Fill", "example.com/shop@v1.Fill"},
        {".cold", ".cold"},
        {"", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol_table_best_alias(table, symbol)->name : "none";
}

static void finds_the_innermost_symbol(void **state G_GNUC_UNUSED)
{
    struct symbol symbols[] = {
        {80, 200, "last", .has_no_size = true},    {10, 50, "outer", .rank = RANK_WEAK},
        {10, 50, "__outer", .rank = RANK_GLOBAL},  {10, 50, "old", .rank = RANK_OBSOLETE},
        {20, 30, "inner", .rank = RANK_LOCAL},     {40, 200, "label", .has_no_size = true},
        {60, 200, "unsized", .has_no_size = true},
    };
    struct symbol_table table = {{symbols, G_N_ELEMENTS(symbols), G_N_ELEMENTS(symbols)}};
    symbol_table_index(&table);
    assert_string_equal(name_at(&table, 9), "none");
    assert_string_equal(name_at(&table, 10), "outer");
    assert_string_equal(name_at(&table, 29), "inner");
    assert_string_equal(name_at(&table, 30), "outer");
    assert_string_equal(name_at(&table, 45), "outer");
    assert_string_equal(name_at(&table, 50), "none");
    assert_string_equal(name_at(&table, 79), "unsized");
    assert_string_equal(name_at(&table, 199), "last");
    assert_string_equal(name_at(&table, 200), "none");
    assert_string_equal(name_at(&table, UINT64_MAX), "none");
}

static void follows_moved_code_in_a_dump_cut_anywhere(void **state G_GNUC_UNUSED)
{
    const uint64_t dump[] = {
        0x14A695444,     40,  0, 0,      0,                       // header
        64ULL << 32,     100, 0, 0x1000, 0x1000, 16,     0,  'f', // load
        64ULL << 32 | 1, 200, 0, 0x2000, 0x1000, 0x2000, 16, 0,   // move
    };
    for (size_t size = 0; size <= sizeof dump; size++) {
        struct jit_code *code = jit_code_new(JIT_DUMP, cursor_over(dump, size), true);
        assert_int_equal(jit_code_find(code, 0x1000, 99).count, 0);
        assert_int_equal(jit_code_find(code, 0x1000, 100).count, size >= 104);
        assert_int_equal(jit_code_find(code, 0x2000, 199).count, 0);
        struct jit_rivals moved = jit_code_find(code, 0x200f, 200);
        g_autofree char *name =
            moved.count ? jit_code_name(code, moved.functions[0]) : g_strdup("none");
        assert_string_equal(name, size == sizeof dump ? "f" : "none");
        jit_code_free(code);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_and_drops_suffixes),
        cmocka_unit_test(finds_the_innermost_symbol),
        cmocka_unit_test(follows_moved_code_in_a_dump_cut_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
