// SPDX-License-Identifier: LGPL-3.0-or-later
// The operations that read aarch64 instructions. unwind/arch/arch.h says what each is for.
#pragma once

#include "registers.h"
#include "unwind/arch/arch.h"

bool aarch64_analyse(const struct code *code, const struct function_starts *functions, struct pc pc,
                     struct rule *rule);
bool aarch64_calls_without_frame(const struct code *code, uint64_t start, uint64_t call);
uint64_t aarch64_entry_end(const struct code *code, uint64_t entry);
enum frame_side aarch64_analyse_edge(const struct code *code, uint64_t address, bool fp_is_sp,
                                     struct rule *rule);
enum frame_side aarch64_kernel_frame_side(const struct code *code, uint64_t address);
bool aarch64_sets_frame_pointer(const struct code *code, uint64_t start, uint64_t end);

// branches.c
bool aarch64_decode_flow(const struct code *code, uint64_t address, struct flow *flow);
bool aarch64_scan(const struct code *code, const struct branch_scan *scan);
struct branch aarch64_call_before(const struct code *code, uint64_t got, uint64_t return_address);
bool aarch64_find_spill_slot(const struct code *body, uint64_t return_address,
                             struct spill_slot *slot);
bool aarch64_slot_may_escape(const struct code *body, const struct spill_slot *slot);
bool aarch64_find_call_register(const struct code *body, uint64_t return_address, unsigned *number);
struct branch aarch64_stub_at(const struct code *code, uint64_t got, uint64_t address);

// throw.c
enum throw_stage aarch64_throw_stage(const struct code *code, uint64_t address,
                                     const struct rule *rule);

// xrefs.c
void aarch64_find_xrefs(const struct code *code, const struct xref_search *search);

// go_frame.c
void aarch64_go_frame(const struct arch *arch, uint32_t size, bool is_preemption,
                      struct rule *rule);
bool aarch64_decode_go_move(const struct code *code, uint64_t address, struct move *move);
