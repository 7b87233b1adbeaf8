// SPDX-License-Identifier: LGPL-3.0-or-later
// What registers and stack hold after some instructions, in terms of what they held before.
#pragma once

#include "decoder.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT,     // offset; an address in the file counts as its link-time value
    VALUE_REGISTER,     // what `base` held at the start, plus offset
    VALUE_LOADED,       // the word that was at that address at the start, plus addend
    VALUE_LOADED_TWICE, // the word that was at the address which that gives
};

// A base from X86_REGISTERS on stands for a stack pointer that was computed on the way, as by
// aligning it. Words can be stored by it and loaded again, but no rule can name it.
struct value {
    uint8_t kind, base;
    int32_t offset, addend;
};

struct slot {
    struct value address, content;
    bool was_pushed;
};

enum {
    STATE_SLOTS = 32
};

struct state {
    struct value registers[X86_REGISTERS];
    struct slot slots[STATE_SLOTS]; // words written since the start
    uint8_t slot_count, word_size;
    uint8_t computed_bases;
    bool has_lost_store; // on the stack, for want of a slot
};

static inline struct value value_initial(unsigned number)
{
    return (struct value){.kind = VALUE_REGISTER, .base = number};
}

static inline bool value_equal(struct value left, struct value right)
{
    return left.kind == right.kind && left.base == right.base && left.offset == right.offset &&
           left.addend == right.addend;
}

// Whether both are offsets from one register, so that they can be subtracted.
static inline bool value_comparable(struct value left, struct value right)
{
    return left.kind == VALUE_REGISTER && right.kind == VALUE_REGISTER && left.base == right.base;
}

// Whether it is given by the registers and the memory at the start.
static inline bool value_is_from_start(struct value value)
{
    return value.kind >= VALUE_REGISTER && value.base < X86_REGISTERS;
}

// The word that was at `address` at the start.
struct value value_load(struct value address);
struct value value_add(struct value value, int64_t amount);

void state_init(struct state *state, uint8_t word_size);
struct value state_load(const struct state *state, struct value address);
struct value state_read(const struct state *state, const ZydisDecodedOperand *operand);
// For anything but calls, jumps and returns.
void state_execute(struct state *state, const struct instruction *instruction);
void state_push(struct state *state, struct value content);
// The effect of a whole call, whose callee pops `argument_bytes` as it returns. `kept` has a bit
// for each register that it leaves alone, besides those that the ABI makes it keep.
void state_call(struct state *state, unsigned argument_bytes, unsigned kept);
// For a value in terms of a later start, at which the state is this one.
struct value state_resolve(const struct state *state, struct value value);
// Whether the word that a loaded value names may have been written since the start, unseen.
bool state_may_have_replaced(const struct state *state, struct value loaded);
