// SPDX-License-Identifier: GPL-3.0-or-later
// The fields of PERF_RECORD_SAMPLE. Those that the event did not ask for are zero or empty.
#pragma once

#include "perfdata/record.h"

struct sample {
    uint64_t id, ip, time, address;
    uint64_t period;         // from the attributes if the sample has none
    int32_t pid, tid;        // -1 if absent
    uint32_t cpu;            // UINT32_MAX if absent
    struct cursor counters;  // PERF_SAMPLE_READ, laid out by attr.read_format
    struct cursor callchain; // the entries, without their count
    struct cursor raw;
    uint64_t register_abi;
    struct cursor registers;
    struct cursor stack;     // the bytes that were really copied
    uint64_t stack_capacity; // the room that the copy has in the record
    // Where fields lie, from the start of the record, for those who rewrite it. An absent field
    // has the offset at which it would stand.
    uint16_t time_offset, period_offset, callchain_offset, raw_offset, branches_offset,
        registers_offset, stack_offset, after_stack_offset;
    struct cursor trailer; // what follows the last field
};

// False if the record is shorter than its fields. It must have an event.
bool sample_parse(const struct record *record, struct sample *sample);

// Whether the copy of the stack is as long as was asked for, so that no absent page ended it.
static inline bool sample_has_full_copy(const struct sample *sample)
{
    return sample->stack_capacity && cursor_left(&sample->stack) == sample->stack_capacity;
}

// The PERF_SAMPLE_REGS_INTR field of a parsed sample: its ABI, and then the registers. If the
// sample has none, it is empty, and lies where the field would.
struct cursor sample_interrupt_registers(const struct record *record, const struct sample *sample);

enum {
    BRANCH_ENTRY_SIZE = 24 // from, to and flags
};

// The entries of PERF_SAMPLE_BRANCH_STACK, the latest first.
struct cursor sample_branches(const struct record *record, const struct sample *sample);

// Whether those are the calls that have not returned, and not simply the last branches.
static inline bool attr_has_lbr_call_stack(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

// On a 64-bit kernel.
static inline bool address_is_kernels(uint64_t address)
{
    return address >> 63;
}

// In a mask of registers. No register of x86 has this bit.
#define ARM64_LINK_REGISTER_MASK (UINT64_C(1) << 30)

struct counter {
    uint64_t value, id, time_enabled, time_running;
};

// Steps through a PERF_SAMPLE_READ field or the values of a PERF_RECORD_READ.
struct counter_reader {
    struct cursor cursor;
    uint64_t format, left, time_enabled, time_running;
};

struct counter_reader counter_reader_start(struct cursor cursor, uint64_t read_format);
bool counter_reader_next(struct counter_reader *reader, struct counter *counter);
