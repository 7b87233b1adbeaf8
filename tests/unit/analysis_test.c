// SPDX-License-Identifier: GPL-3.0-or-later
// Rules derived from short pieces of x86 code, and the pieces for which there must be none.
#include "toy_process.h"
#include "unit.h"
#include "unwind/arch/x86/layout.h"
#include "unwind/lookup/rules.h"
#include "unwind/calls/skid.h"

#define CODE(string) string, sizeof(string) - 1
#define UNKNOWN_CALL "\xe8\x00\x00\x00\x10"

struct subject {
    struct toy *toy;
    const struct code *code;
};

static void subject_clear(struct subject *subject)
{
    toy_free(subject->toy);
}
#define SUBJECT __attribute__((cleanup(subject_clear))) struct subject

// The code lies at TOY_CODE, in a file without symbols.
static struct subject subject_of(enum unspool_arch arch, const char *code, size_t size)
{
    struct toy *toy = toy_new(arch);
    toy_add_code(toy, code, size);
    toy_open(toy);
    return (struct subject){toy, module_code(toy->module, TOY_CODE)};
}

static bool find_rule(const struct subject *subject, unsigned offset, bool is_return_address,
                      struct rule *rule)
{
    module_analyse(subject->toy->module, (struct pc){TOY_CODE + offset, !is_return_address}, rule);
    return rule->kind != RULE_UNKNOWN;
}

static bool follows_call(const struct subject *subject, uint64_t address)
{
    return arch_follows_call(subject->toy->arch, subject->code, address);
}

static bool runs_to(const struct subject *subject, unsigned offset, unsigned max_instructions)
{
    struct skid_runs runs = {.is_long = true};
    struct unspool_module *module = subject->toy->module;
    unsigned distance =
        skid_distance(&runs, module, TOY_CODE, (struct file_pc){module, {TOY_CODE + offset, true}});
    memo_clear(&runs.memo);
    return distance <= max_instructions;
}

static struct rule assert_cfa(const struct subject *subject, unsigned offset, unsigned base,
                              int distance)
{
    struct rule rule;
    assert_true(find_rule(subject, offset, false, &rule));
    assert_int_equal(rule.return_address.kind, LOCATION_MEMORY);
    assert_int_equal(rule.cfa.base, base);
    assert_int_equal(rule.cfa.offset, distance);
    return rule;
}

static void assert_declined(const struct subject *subject, unsigned offset, bool is_return_address)
{
    struct rule rule;
    assert_false(find_rule(subject, offset, is_return_address, &rule));
}

static void pushes_and_pops(void **state)
{
    (void)state;
    // push rbx; sub $32, rsp; 1: dec ebx; jne 1b; add $32, rsp; pop rbx; ret
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64,
                              CODE("\x53\x48\x83\xec\x20\xff\xcb\x75\xfc\x48\x83\xc4\x20\x5b\xc3"));
    assert_int_equal(assert_cfa(&code, 0, X86_64_SP, 8).registers[X86_64_BX].kind, LOCATION_SAME);
    struct location bx = assert_cfa(&code, 7, X86_64_SP, 48).registers[X86_64_BX];
    assert_int_equal(bx.kind, LOCATION_MEMORY);
    assert_int_equal(bx.offset, -16);
    assert_cfa(&code, 14, X86_64_SP, 8);
}

static void realigned_frame(void **state)
{
    (void)state;
    // push rbp; mov rsp, rbp; and $-64, rsp; leave; ret
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86_64, CODE("\x55\x48\x89\xe5\x48\x83\xe4\xc0\xc9\xc3"));
    assert_cfa(&code, 1, X86_64_SP, 16);
    assert_cfa(&code, 8, X86_64_BP, 16);
}

static void lazy_plt(void **state)
{
    (void)state;
    // 1: push GOT+8(rip); jmp *GOT+16(rip); jmp *slot(rip); push $0; jmp 1b
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86_64, CODE("\xff\x35\x02\x10\x00\x00\xff\x25\x04\x10\x00\x00"
                                             "\xff\x25\x40\x10\x00\x00\x6a\x00\xeb\xea"));
    assert_cfa(&code, 12, X86_64_SP, 8);
    assert_cfa(&code, 18, X86_64_SP, 8);
    assert_cfa(&code, 0, X86_64_SP, 16);
    assert_cfa(&code, 6, X86_64_SP, 24);
}

static void call_that_never_returns(void **state)
{
    (void)state;
    // call abort; and then another function: push rbx; pop rbx; ret
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64, CODE(UNKNOWN_CALL "\x53\x5b\xc3"));
    assert_declined(&code, 0, false);
    assert_declined(&code, 5, true);
    assert_cfa(&code, 5, X86_64_SP, 8);
}

static void function_that_never_returns(void **state)
{
    (void)state;
    // call 1f; hlt; 1: sub $24, rsp; call exit; hlt
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64,
                              CODE("\xe8\x01\x00\x00\x00\xf4\x48\x83\xec\x18" UNKNOWN_CALL "\xf4"));
    assert_cfa(&code, 10, X86_64_SP, 32);
}

static void bytes_that_only_look_like_a_call(void **state)
{
    (void)state;
    // movl $1, -0x18(rbp), which holds e8 01 00 00 00; nop; jmp *rax
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86_64, CODE("\xc7\x45\xe8\x01\x00\x00\x00\x90\xff\xe0"));
    assert_declined(&code, 8, false);
}

static void computed_jump(void **state)
{
    (void)state;
    // lea 1f(rip), rax; jmp *rax; 1: pop rbx; ret
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86_64, CODE("\x48\x8d\x05\x02\x00\x00\x00\xff\xe0\x5b\xc3"));
    assert_cfa(&code, 0, X86_64_SP, 16);
    assert_declined(&code, 7, false);
}

static void loop_that_moves_the_stack(void **state)
{
    (void)state;
    // 1: sub $4096, rsp; cmp r11, rsp; jne 1b; add $16384, rsp; ret
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86_64, CODE("\x48\x81\xec\x00\x10\x00\x00\x4c\x39\xdc\x75\xf4"
                                             "\x48\x81\xc4\x00\x40\x00\x00\xc3"));
    assert_declined(&code, 0, false);
}

static void return_address_that_is_moved(void **state)
{
    (void)state;
    // leave; pop rcx; lea 8(r15), rsp; push rcx; ret
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64, CODE("\xc9\x59\x49\x8d\x67\x08\x51\xc3"));
    assert_cfa(&code, 0, X86_64_BP, 16);
    assert_declined(&code, 6, false);
}

static void outermost_frame(void **state)
{
    (void)state;
    // call 1f; hlt; 1: xor ebp, ebp; pop rdi; call *r9; hlt
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64,
                              CODE("\xe8\x01\x00\x00\x00\xf4\x31\xed\x5f\x41\xff\xd1\xf4"));
    struct rule rule;
    assert_true(find_rule(&code, 12, true, &rule));
    assert_int_equal(rule.return_address.kind, LOCATION_UNDEFINED);
}

static void calls_in_32_bit_code(void **state)
{
    (void)state;
    // call 1f; 1: pop eax; push eax; call 2f; pop ebx; ret; 2: ret $4
    SUBJECT code =
        subject_of(UNSPOOL_ARCH_X86,
                   CODE("\xe8\x00\x00\x00\x00\x58\x50\xe8\x02\x00\x00\x00\x5b\xc3\xc2\x04\x00"));
    assert_cfa(&code, 0, X86_SP, 8);
    assert_cfa(&code, 5, X86_SP, 12);
    assert_cfa(&code, 7, X86_SP, 12);
}

static void what_precedes_an_address(void **state)
{
    (void)state;
    // call *rax; call *8(rsp); jmp *rax; call .
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64,
                              CODE("\xff\xd0\xff\x54\x24\x08\xff\xe0\xe8\xfb\xff\xff\xff"));
    for (unsigned offset = 0; offset < 16; offset++)
        assert_int_equal(follows_call(&code, TOY_CODE + offset),
                         offset == 2 || offset == 6 || offset == 13);
    assert_false(follows_call(&code, 0));
    assert_false(follows_call(&code, UINT64_MAX));
}

static void straight_runs(void **state)
{
    (void)state;
    // nop; je 1f; call *rax; nop; ret; 1: nop; ret
    SUBJECT code = subject_of(UNSPOOL_ARCH_X86_64, CODE("\x90\x74\x04\xff\xd0\x90\xc3\x90\xc3"));
    assert_true(runs_to(&code, 8, 3));
    assert_false(runs_to(&code, 8, 2));
    assert_true(runs_to(&code, 5, 4)); // the callee takes at least its return
    assert_false(runs_to(&code, 5, 3));
    assert_int_equal(arch_entry_end(code.toy->arch, code.code, TOY_CODE), TOY_CODE + 7);
}

// The same 64 bytes, over and over without end.
struct maze {
    struct code_reader reader;
    unsigned reads;
    uint8_t bytes[128];
};

static struct cursor read_maze(struct code_reader *reader, uint64_t address)
{
    struct maze *maze = (struct maze *)reader;
    assert_true(++maze->reads < 100000);
    return cursor_over(maze->bytes + address % 64, 64);
}

static bool recall_nothing(__attribute__((unused)) void *context,
                           __attribute__((unused)) enum finding kind,
                           __attribute__((unused)) uint64_t address,
                           __attribute__((unused)) void *result,
                           __attribute__((unused)) size_t size)
{
    return false;
}

static void forget(__attribute__((unused)) void *context, __attribute__((unused)) enum finding kind,
                   __attribute__((unused)) uint64_t address,
                   __attribute__((unused)) const void *result, __attribute__((unused)) size_t size)
{
}

static void endless_code_uses_up_the_fuel(void **state)
{
    (void)state;
    // 1: je 1b+64; call 1b+64; ret; or else nothing but nops
    for (int has_calls = 0; has_calls < 2; has_calls++) {
        struct maze maze = {.reader = {read_maze}};
        memset(maze.bytes, 0x90, sizeof maze.bytes);
        if (has_calls)
            memcpy(maze.bytes, "\x74\x3e\xe8\x39\x00\x00\x00\xc3", 8);
        struct code_file file = {recall_nothing, forget, .fuel = 20000};
        const struct code code = {.word_size = 8, .reader = &maze.reader, .file = &file};
        struct layout layout;
        layout_from_exit(&code, 0, &layout);
        assert_int_equal(file.fuel, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushes_and_pops),
        cmocka_unit_test(realigned_frame),
        cmocka_unit_test(lazy_plt),
        cmocka_unit_test(call_that_never_returns),
        cmocka_unit_test(function_that_never_returns),
        cmocka_unit_test(bytes_that_only_look_like_a_call),
        cmocka_unit_test(computed_jump),
        cmocka_unit_test(loop_that_moves_the_stack),
        cmocka_unit_test(return_address_that_is_moved),
        cmocka_unit_test(outermost_frame),
        cmocka_unit_test(calls_in_32_bit_code),
        cmocka_unit_test(what_precedes_an_address),
        cmocka_unit_test(straight_runs),
        cmocka_unit_test(endless_code_uses_up_the_fuel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
