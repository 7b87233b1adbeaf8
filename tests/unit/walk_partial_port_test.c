// SPDX-License-Identifier: GPL-3.0-or-later
// An architecture that lacks an operation gets no answer, and never that of another.
#include "toy_test.h"
#include "unwind/calls/call_path.h"
#include "unwind/calls/call_site.h"
#include "unwind/lookup/rules.h"
#include "unwind/calls/skid.h"

static struct arch required_fields_of(const struct arch *arch)
{
    return (struct arch){
        .id = arch->id,
        .elf_machine = arch->elf_machine,
        .word_size = arch->word_size,
        .sp = arch->sp,
        .fp = arch->fp,
        .ip = arch->ip,
        .result = arch->result,
        .word_mask = arch->word_mask,
        .code_address_mask = arch->code_address_mask,
    };
}

static enum rule_kind kind_at(struct toy *toy, uint64_t address)
{
    struct rule rule;
    module_find_rule(toy->module, (struct pc){address - TOY_BASE, true}, &rule);
    return rule.kind;
}

// The same file is read with the whole table, and with the required fields alone.
TEST(code_is_not_decoded_without_a_decoder)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t caller = toy_add_function(toy, BYTES(DW_CFA_nop));
    uint64_t callee = toy_add_function(toy, BYTES(DW_CFA_nop));
    uint64_t leaf = toy_add_code(toy, BYTES(0x53, 0x90, 0x5b, 0xc3)); // push; nop; pop; ret
    uint64_t restorer = toy_add_code(toy, BYTES(0xb8, 15, 0, 0, 0, 0x0f, 0x05));
    uint64_t entry = toy_add_code(toy, BYTES(0x90, 0xf4));                              // nop; hlt
    memcpy(&toy->file[caller - TOY_BASE], BYTES(0xe8, TOY_FUNCTION_SIZE - 5, 0, 0, 0)); // call
    memset(&toy->file[callee - TOY_BASE], 0xc3, TOY_FUNCTION_SIZE);                     // ret
    toy->entry = entry - TOY_BASE;
    toy_open(toy);

    const struct arch partial = required_fields_of(toy->arch);
    for (int is_whole = 1; is_whole >= 0; is_whole--) {
        struct unspool_module *module = toy->module;
        module->arch = is_whole ? toy->arch : &partial;
        assert_int_equal(kind_at(toy, callee), RULE_CALL);
        assert_int_equal(kind_at(toy, leaf + 1), is_whole ? RULE_CALL : RULE_UNKNOWN);
        assert_int_equal(kind_at(toy, restorer), is_whole ? RULE_SIGNAL : RULE_UNKNOWN);
        assert_int_equal(kind_at(toy, entry), is_whole ? RULE_STOP : RULE_UNKNOWN);
        uint64_t after_call = caller + 5 - TOY_BASE, start = leaf - TOY_BASE;
        const struct code *code = module_code(module, after_call);
        assert_int_equal(arch_follows_call(module->arch, code, after_call), is_whole);
        struct code_memos memos = {0};
        struct call_path path;
        call_path_find(&(struct call_query){.caller.module = module,
                                            .call = module_call_before(module, after_call)},
                       &memos, &path);
        code_memos_clear(&memos);
        assert_int_equal(path.is_possible, !is_whole);
        struct skid_runs runs = {.is_long = true};
        unsigned distance =
            skid_distance(&runs, module, start, (struct file_pc){module, {start + 2, true}});
        memo_clear(&runs.memo);
        assert_int_equal(distance < SKID_FAR, is_whole);
    }
}

static bool find_orc_entry(void *context, uint64_t address, struct unspool_mapping *mapping)
{
    *mapping = (struct unspool_mapping){
        .start = address, .end = address + 1, .orc_entry = *(const uint64_t *)context};
    return true;
}

TEST(orc_entries_serve_only_their_own_architecture)
{
    uint64_t end_of_stack = UINT64_C(3) << 56 | UINT64_C(0x100) << 32; // on x86-64, since Linux 6.4
    const struct unspool_space space = {sizeof space, 1, find_orc_entry, .context = &end_of_stack};
    OWNED(toy) *own = toy_new(UNSPOOL_ARCH_X86_64);
    OWNED(toy) *other = toy_new(UNSPOOL_ARCH_AARCH64);
    own->space = other->space = space;
    assert_walk(own, ROOT, 0x1000);
    assert_walk(other, UNKNOWN_ARCH, 0x1000);
}

// On SPARC, the same opcode moves every register.
TEST(an_opcode_of_aarch64_means_nothing_elsewhere)
{
    OWNED(toy) *toy = toy_new(UNSPOOL_ARCH_X86_64);
    uint64_t function = toy_add_function(toy, BYTES(0x2d, DW_CFA_undefined, X86_64_IP));
    assert_walk(toy, DAMAGED_INFO, function);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_not_decoded_without_a_decoder),
        cmocka_unit_test(orc_entries_serve_only_their_own_architecture),
        cmocka_unit_test(an_opcode_of_aarch64_means_nothing_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
