// SPDX-License-Identifier: LGPL-3.0-or-later
// The operations that x86-64 and 32-bit x86 share. unwind/arch/arch.h says what each is for.
#pragma once

#include "registers.h"
#include "unwind/arch/arch.h"

// analysis.c
bool x86_analyse(const struct code *code, const struct function_starts *functions, struct pc pc,
                 struct rule *rule);
bool x86_analyse_jump(const struct code *code, struct pc pc, struct rule *rule);

// dispatch.c
bool x86_find_dispatch(const struct code *code, uint64_t start, struct dispatch *dispatch);

// entry.c
bool x86_calls_without_frame(const struct code *code, uint64_t start, uint64_t call);

// generated.c
bool x86_analyse_generated(const struct code *code, struct pc pc, struct rule *rule);

// flow.c
uint64_t x86_entry_end(const struct code *code, uint64_t entry);
bool x86_decode_flow(const struct code *code, uint64_t address, struct flow *flow);
bool x86_keeps_sp_aside(const struct code *code, uint64_t return_address);

// branches.c
bool x86_scan(const struct code *code, const struct branch_scan *scan);
struct branch x86_call_before(const struct code *code, uint64_t got, uint64_t return_address);
struct instruction;
// The instruction of that call, without its prefixes.
bool code_decode_call_before(const struct code *code, uint64_t return_address,
                             struct instruction *call);
bool x86_find_call_register(const struct code *body, uint64_t return_address, unsigned *number);
struct branch x86_stub_at(const struct code *code, uint64_t got, uint64_t address);

// kernel_frame.c
enum frame_side x86_64_kernel_frame_side(const struct code *code, uint64_t address);

// mentions.c
void x86_64_find_mentions(const struct code *code, const struct mention_search *search);

// spill_slot.c
bool x86_64_find_spill_slot(const struct code *body, uint64_t return_address,
                            struct spill_slot *slot);
bool x86_64_slot_may_escape(const struct code *body, const struct spill_slot *slot);

// resolver.c
bool x86_64_names_its_results(const struct code *body, const struct data_slots *slots);

// retpoline.c
bool x86_find_detour(const struct code *code, uint64_t address, struct detour *detour);

// edges.c
enum frame_side x86_analyse_edge(const struct code *code, uint64_t address, bool fp_is_sp,
                                 struct rule *rule);
bool x86_sets_frame_pointer(const struct code *code, uint64_t start, uint64_t end);

// throw.c
enum throw_stage x86_throw_stage(const struct code *code, uint64_t address,
                                 const struct rule *rule);

// xrefs.c
void x86_find_xrefs(const struct code *code, const struct xref_search *search);

// go_frame.c
void x86_go_frame(const struct arch *arch, uint32_t size, bool is_preemption, struct rule *rule);
bool x86_decode_go_move(const struct code *code, uint64_t address, struct move *move);

#define X86_OPERATIONS                                                                            \
    .frame_record_gives_sp = true, .call_before = x86_call_before, .analyse = x86_analyse,        \
    .analyse_generated = x86_analyse_generated, .find_dispatch = x86_find_dispatch,               \
    .entry_end = x86_entry_end, .decode_flow = x86_decode_flow, .scan = x86_scan,                 \
    .stub_at = x86_stub_at, .find_detour = x86_find_detour, .keeps_sp_aside = x86_keeps_sp_aside, \
    .shortest_call = 2, .longest_call = 7, .analyse_edge = x86_analyse_edge,                      \
    .sets_frame_pointer = x86_sets_frame_pointer, .throw_stage = x86_throw_stage,                 \
    .go_frame = x86_go_frame, .decode_go_move = x86_decode_go_move, .find_xrefs = x86_find_xrefs, \
    .find_call_register = x86_find_call_register, .analyse_jump = x86_analyse_jump,               \
    .calls_without_frame = x86_calls_without_frame
