// SPDX-License-Identifier: LGPL-3.0-or-later
// What registers and stack hold after some instructions, in terms of what they held before.
#pragma once

#include "decoder.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, // offset; an address in the file counts as its link-time value
    VALUE_REGISTER, // what `base` held at the start, plus offset
    VALUE_LOADED,   // the word that was at that address at the start
};

struct value {
    uint8_t kind, base;
    int32_t offset;
};

struct slot {
    struct value address, content;
};

enum {
    STATE_SLOTS = 24
};

struct state {
    struct value registers[X86_REGISTERS];
    struct slot slots[STATE_SLOTS]; // words written since the start
    uint8_t slot_count, word_size;
};

static inline struct value value_initial(unsigned number)
{
    return (struct value){.kind = VALUE_REGISTER, .base = number};
}

static inline bool value_equal(struct value left, struct value right)
{
    return left.kind == right.kind && left.base == right.base && left.offset == right.offset;
}

// Whether both are offsets from one register, so that they can be subtracted.
static inline bool value_comparable(struct value left, struct value right)
{
    return left.kind == VALUE_REGISTER && right.kind == VALUE_REGISTER && left.base == right.base;
}

struct value value_add(struct value value, int64_t amount);

void state_init(struct state *state, uint8_t word_size);
struct value state_load(const struct state *state, struct value address);
struct value state_read(const struct state *state, const ZydisDecodedOperand *operand);
// For anything but calls, jumps and returns.
void state_execute(struct state *state, const struct instruction *instruction);
void state_push(struct state *state, struct value content);
// The effect of a whole call, whose callee pops `argument_bytes` as it returns.
void state_call(struct state *state, unsigned argument_bytes);
