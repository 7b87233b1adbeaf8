// SPDX-License-Identifier: LGPL-3.0-or-later
// The table of aarch64.
#include "aarch64.h"
#include "instruction.h"

#include <elf.h>

static const uint8_t context_registers[] = {
    0,  1,  2,  3,  4,  5,  6,  7,          8,          9,          10,
    11, 12, 13, 14, 15, 16, 17, 18,         19,         20,         21,
    22, 23, 24, 25, 26, 27, 28, AARCH64_FP, AARCH64_LR, AARCH64_SP, AARCH64_PC,
};

static const struct signature signatures[] = {
    // mov x8, #SYS_rt_sigreturn; svc #0. The siginfo, 176 bytes of the ucontext and the fault
    // address precede the registers. The CFI of some vDSOs restores only two of them.
    {SIGNATURE(SIGRETURN, "\x68\x11\x80\xd2\x01\0\0\xd4", 0, 8), .context_offset = 128 + 176 + 8,
     .has_false_cfi = true, .starts_its_symbol = true},
    // mov x8, #SYS_clone or #SYS_clone3; svc #0; cmp x0, #0; b.eq
    {SIGNATURE(CLONE, "\x88\x1b\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1", 8, 12)},
    {SIGNATURE(CLONE, "\x68\x36\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1", 8, 12)},
    // glibc's __startcontext, under every makecontext: nop or bti; mov x0, x19; cbnz x0; b
    {SIGNATURE(ROOT, "\x1f\x20\x03\xd5\xe0\x03\x13\xaa\0\0\xff\xb5\0\0\0\x14", 0, 12),
     .mask = "\x1f\xf0\xff\xff\xff\xff\xff\xff\x1f\0\xff\xff\0\0\0\xfc"},
};

// A record can lie anywhere in its frame, so it does not say where the frame ends.
static const struct rule frame_record = FRAME_RECORD(AARCH64_FP, 8);

// The PLT's header pushes x16 and x30, and the CFI of glibc's lazy resolver puts the CFA beneath
// them. It also goes on naming x30's slot after the pop.
static void mend_resolver(struct rule *rule)
{
    const struct location *saved = &rule->return_address;
    if (rule->kind != RULE_CALL || saved->kind != LOCATION_MEMORY || saved->base != BASE_CFA ||
        saved->offset != 8 || rule->registers[AARCH64_SP].kind != LOCATION_SAME)
        return;
    rule->registers[AARCH64_SP] = location_value(BASE_CFA, 16);
    if (rule->cfa.base == AARCH64_SP && rule->cfa.offset < 0)
        rule->return_address = location_value(AARCH64_LR, 0);
}

const struct arch arch_aarch64 = {
    .id = UNSPOOL_ARCH_AARCH64,
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .sp = AARCH64_SP,
    .fp = AARCH64_FP,
    .ip = AARCH64_PC,
    .result = AARCH64_X0,
    .word_mask = UINT64_MAX,
    // Which bits hold the signature differs between kernels, but none puts code above 48 bits
    // unless the program asks for that very address.
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .link_register_bit = 1U << AARCH64_LR,
    .ignored_augmentations = "BG", // the key that signs return addresses, and a tagged stack
    // DW_CFA_AARCH64_negate_ra_state, with the pc and without. The mask clears any signature.
    .ignored_cfa_opcodes = "\x2c\x2d",
    .context_registers = context_registers,
    .context_size = sizeof context_registers,
    .signatures = signatures,
    .signature_count = sizeof signatures / sizeof *signatures,
    .frame_record = &frame_record,
    .call_before = aarch64_call_before,
    .analyse = aarch64_analyse,
    .calls_without_frame = aarch64_calls_without_frame,
    .entry_end = aarch64_entry_end,
    .analyse_edge = aarch64_analyse_edge,
    .kernel_frame_side = aarch64_kernel_frame_side,
    .sets_frame_pointer = aarch64_sets_frame_pointer,
    .scan = aarch64_scan,
    .stub_at = aarch64_stub_at,
    .find_spill_slot = aarch64_find_spill_slot,
    .slot_may_escape = aarch64_slot_may_escape,
    .find_call_register = aarch64_find_call_register,
    .relocations = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_RELATIVE,
                    R_AARCH64_IRELATIVE},
    .decode_flow = aarch64_decode_flow,
    .shortest_call = INSTRUCTION_SIZE,
    .longest_call = INSTRUCTION_SIZE,
    .mend_resolver = mend_resolver,
    .throw_stage = aarch64_throw_stage,
    .go_frame = aarch64_go_frame,
    .decode_go_move = aarch64_decode_go_move,
    .find_xrefs = aarch64_find_xrefs,
};
