// SPDX-License-Identifier: LGPL-3.0-or-later
#include "expression.h"

#include "unwind/dwarf_codes.h"

enum {
    MAX_DEPTH = 64,
    MAX_OPERATIONS = 1000, // branches can go backwards
};

struct evaluation {
    struct cursor whole, code;
    const struct frame_state *frame;
    enum unspool_stop stop; // the first failure
    unsigned depth;
    uint64_t stack[MAX_DEPTH];
};

static void check(struct evaluation *state, enum unspool_stop stop)
{
    if (state->stop == STOP_NONE)
        state->stop = stop;
}

static bool require(struct evaluation *state, bool condition)
{
    if (!condition)
        check(state, UNSPOOL_STOP_DAMAGED_INFO);
    return condition;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (require(state, state->depth < MAX_DEPTH))
        state->stack[state->depth++] = value & state->frame->arch->word_mask;
}

static uint64_t pop(struct evaluation *state)
{
    return require(state, state->depth > 0) ? state->stack[--state->depth] : 0;
}

static void pick(struct evaluation *state, unsigned index)
{
    if (require(state, index < state->depth))
        push(state, state->stack[state->depth - 1 - index]);
}

// Moves the top value beneath the next `count`.
static void bury(struct evaluation *state, unsigned count)
{
    if (!require(state, count < state->depth))
        return;
    uint64_t *bottom = &state->stack[state->depth - 1 - count];
    uint64_t top = bottom[count];
    memmove(bottom + 1, bottom, count * sizeof *bottom);
    *bottom = top;
}

static int64_t to_signed(const struct evaluation *state, uint64_t value)
{
    return state->frame->arch->word_size == 4 ? (int32_t)value : (int64_t)value;
}

// The opcodes come in pairs, unsigned and signed, for 1, 2, 4 and 8 bytes.
static void push_constant(struct evaluation *state, uint8_t opcode)
{
    static const uint64_t sign_bits[] = {0, 0x80, 0, 0x8000, 0, 0x80000000, 0, 0};
    unsigned index = opcode - DW_OP_const1u;
    uint64_t value = 0;
    cursor_copy(&state->code, &value, 1U << index / 2);
    push(state, (value ^ sign_bits[index]) - sign_bits[index]);
}

static void push_register(struct evaluation *state, uint64_t number)
{
    uint64_t value = 0;
    check(state, frame_register(state->frame, number, &value));
    push(state, value + cursor_sleb128(&state->code));
}

static void dereference(struct evaluation *state, unsigned size)
{
    uint64_t address = pop(state), value = 0;
    if (require(state, size > 0 && size <= state->frame->arch->word_size))
        check(state, memory_read(&state->frame->memory, address, size, &value));
    push(state, value);
}

static void branch(struct evaluation *state, bool is_taken)
{
    int16_t distance = (int16_t)cursor_u16(&state->code);
    if (is_taken && !state->code.failed) {
        uint64_t target = state->code.at - state->whole.at + distance;
        state->code = state->whole;
        cursor_take(&state->code, target);
    }
}

static uint64_t combine(struct evaluation *state, uint8_t opcode, uint64_t a, uint64_t b)
{
    int64_t signed_a = to_signed(state, a), signed_b = to_signed(state, b);
    switch (opcode) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        if (signed_b == -1) // the least number has no negative
            return -a;
        return require(state, signed_b != 0) ? signed_a / signed_b : 0;
    case DW_OP_mod:
        return require(state, b != 0) ? a % b : 0;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return signed_a >> (b < 64 ? b : 63);
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return signed_a >= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_lt:
        return signed_a < signed_b;
    default:
        return require(state, false);
    }
}

static void operate(struct evaluation *state, uint8_t opcode)
{
    struct cursor *code = &state->code;
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_lit0 ... DW_OP_lit31:
        push(state, opcode - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_const8s:
        push_constant(state, opcode);
        break;
    case DW_OP_constu:
    case DW_OP_consts:
        push(state, cursor_leb128(code, opcode == DW_OP_consts));
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(state, opcode - DW_OP_breg0);
        break;
    case DW_OP_bregx:
        push_register(state, cursor_uleb128(code));
        break;
    case DW_OP_deref:
        dereference(state, state->frame->arch->word_size);
        break;
    case DW_OP_deref_size:
        dereference(state, cursor_u8(code));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        pick(state, opcode == DW_OP_over);
        break;
    case DW_OP_pick:
        pick(state, cursor_u8(code));
        break;
    case DW_OP_drop:
        pop(state);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        bury(state, opcode == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_abs: {
        uint64_t value = pop(state);
        push(state, to_signed(state, value) < 0 ? -value : value);
        break;
    }
    case DW_OP_neg:
        push(state, -pop(state));
        break;
    case DW_OP_not:
        push(state, ~pop(state));
        break;
    case DW_OP_plus_uconst:
        push(state, pop(state) + cursor_uleb128(code));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        branch(state, opcode == DW_OP_skip || pop(state) != 0);
        break;
    default: {
        uint64_t b = pop(state), a = pop(state);
        push(state, combine(state, opcode, a, b));
    }
    }
}

enum unspool_stop expression_evaluate(struct cursor expression, const struct frame_state *frame,
                                      const uint64_t *cfa, uint64_t *result)
{
    struct evaluation state = {
        .whole = expression, .code = expression, .frame = frame, .stop = STOP_NONE};
    if (cfa)
        push(&state, *cfa);
    for (unsigned count = 0; state.stop == STOP_NONE && cursor_left(&state.code); count++) {
        operate(&state, cursor_u8(&state.code));
        require(&state, !state.code.failed && count < MAX_OPERATIONS);
    }
    *result = pop(&state);
    return state.stop;
}

struct location expression_to_location(struct cursor expression, enum location_kind kind)
{
    struct cursor code = expression;
    unsigned base = cursor_u8(&code) - DW_OP_breg0;
    int64_t offset = cursor_sleb128(&code);
    if (base < UNSPOOL_REGISTER_COUNT && offset == (int32_t)offset && !code.failed) {
        bool is_address = kind == LOCATION_AT_EXPRESSION;
        if (!cursor_left(&code))
            return is_address ? location_memory(base, offset) : location_value(base, offset);
        if (!is_address && cursor_u8(&code) == DW_OP_deref && !cursor_left(&code))
            return location_memory(base, offset);
    }
    return (struct location){
        .kind = kind, .expression = expression.at, .expression_size = cursor_left(&expression)};
}
