// SPDX-License-Identifier: LGPL-3.0-or-later
#include "state.h"

enum {
    MAX_OFFSET = 1 << 28 // beyond any frame, and far from overflow
};

static const struct value unknown = {.kind = VALUE_UNKNOWN};

struct value value_add(struct value value, int64_t amount)
{
    if (amount == 0)
        return value;
    int32_t *sum = value.kind == VALUE_LOADED ? &value.addend : &value.offset;
    if (value.kind == VALUE_UNKNOWN || value.kind == VALUE_LOADED_TWICE ||
        amount > MAX_OFFSET - *sum || amount < -MAX_OFFSET - *sum)
        return unknown;
    *sum += amount;
    return value;
}

struct value value_load(struct value address)
{
    if (!value_is_from_start(address) || address.kind == VALUE_LOADED_TWICE)
        return unknown;
    address.kind = address.kind == VALUE_REGISTER ? VALUE_LOADED : VALUE_LOADED_TWICE;
    return address;
}

static struct value value_constant(int64_t number)
{
    return value_add((struct value){.kind = VALUE_CONSTANT}, number);
}

void state_init(struct state *state, uint8_t word_size)
{
    *state = (struct state){.word_size = word_size};
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        state->registers[number] = value_initial(number);
}

static int find_slot(const struct state *state, struct value address)
{
    for (int i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].address, address))
            return i;
    return -1;
}

struct value state_load(const struct state *state, struct value address)
{
    int slot = find_slot(state, address);
    return slot >= 0 ? state->slots[slot].content : value_load(address);
}

struct value state_resolve(const struct state *state, struct value value)
{
    if (value.kind < VALUE_REGISTER)
        return value;
    if (!value_is_from_start(value))
        return unknown;
    struct value result = value_add(state->registers[value.base], value.offset);
    if (value.kind != VALUE_REGISTER)
        result = value_add(state_load(state, result), value.addend);
    return value.kind == VALUE_LOADED_TWICE ? state_load(state, result) : result;
}

// The stack pointer and the frame pointer may name one word in two ways.
bool state_may_have_replaced(const struct state *state, struct value loaded)
{
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (slot->address.base == X86_SP && loaded.base != X86_SP && !slot->was_pushed &&
            slot->content.kind == VALUE_REGISTER)
            return true;
    return state->has_lost_store;
}

// Slots are few, so half of them are kept for pushes and for the saving of registers.
static void store(struct state *state, struct slot written, unsigned usable_slots)
{
    if (written.address.kind != VALUE_REGISTER && written.address.kind != VALUE_LOADED)
        return;
    int slot = find_slot(state, written.address);
    if (slot < 0 && state->slot_count < usable_slots)
        slot = state->slot_count++;
    if (slot >= 0)
        state->slots[slot] = written;
    else if (usable_slots)
        state->has_lost_store = true;
}

void state_push(struct state *state, struct value content)
{
    struct value *sp = &state->registers[X86_SP];
    *sp = value_add(*sp, -state->word_size);
    store(state, (struct slot){*sp, content, true}, STATE_SLOTS);
}

static struct value pop(struct state *state)
{
    struct value *sp = &state->registers[X86_SP];
    struct value content = state_load(state, *sp);
    int slot = find_slot(state, *sp);
    if (slot >= 0)
        state->slots[slot] = state->slots[--state->slot_count];
    *sp = value_add(*sp, state->word_size);
    return content;
}

void state_call(struct state *state, unsigned argument_bytes, unsigned kept)
{
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (number != X86_SP && !(kept >> number & 1) &&
            !register_is_callee_saved(state->word_size, number))
            state->registers[number] = unknown;
    state->registers[X86_SP] = value_add(state->registers[X86_SP], argument_bytes);
}

// The general register that `name` is all or part of, or -1.
static int register_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

static bool is_word(const struct state *state, const ZydisDecodedOperand *operand)
{
    return operand->size == 8 * state->word_size;
}

static struct value address_of(const struct state *state, const ZydisDecodedOperand *operand)
{
    int base = register_number(operand->mem.base);
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return unknown;
    return value_add(state->registers[base], operand->mem.disp.value);
}

struct value state_read(const struct state *state, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return value_constant(operand->imm.value.s);
    if (!is_word(state, operand))
        return unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return state_load(state, address_of(state, operand));
    int number =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value) : -1;
    return number < 0 ? unknown : state->registers[number];
}

static void write_operand(struct state *state, const ZydisDecodedOperand *operand,
                          struct value value)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        struct value address = address_of(state, operand);
        bool is_save =
            value.kind == VALUE_REGISTER &&
            (value.base == X86_SP || register_is_callee_saved(state->word_size, value.base));
        bool on_stack =
            address.kind == VALUE_REGISTER &&
            (address.base == X86_SP || address.base == X86_BP || address.base >= X86_REGISTERS);
        if (!is_word(state, operand))
            store(state, (struct slot){address, unknown, false}, 0);
        else
            store(state, (struct slot){address, value, false},
                  !on_stack ? 0
                  : is_save ? STATE_SLOTS
                            : STATE_SLOTS / 2);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        int number = register_number(operand->reg.value);
        bool zero_extends =
            operand->size == 32 && value.kind == VALUE_CONSTANT && value.offset >= 0;
        if (number >= 0)
            state->registers[number] = is_word(state, operand) || zero_extends ? value : unknown;
    }
}

static void add_to_operand(struct state *state, const ZydisDecodedOperand *operands, int sign)
{
    struct value amount = state_read(state, &operands[1]);
    write_operand(state, &operands[0],
                  amount.kind == VALUE_CONSTANT
                      ? value_add(state_read(state, &operands[0]), sign * amount.offset)
                      : unknown);
}

static bool is_register_with_itself(const ZydisDecodedOperand *operands)
{
    return operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

// False for an instruction that is not modelled.
static bool execute_stack_operation(struct state *state, const struct instruction *instruction)
{
    if (instruction->info.operand_width != 8 * state->word_size)
        return false;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        state_push(state, state_read(state, &instruction->operands[0]));
        return true;
    case ZYDIS_MNEMONIC_POP:
        write_operand(state, &instruction->operands[0], pop(state));
        return true;
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        state_push(state, unknown);
        return true;
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(state);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        state->registers[X86_SP] = state->registers[X86_BP];
        state->registers[X86_BP] = pop(state);
        return true;
    default:
        return false;
    }
}

// False for an instruction that is not modelled.
static bool execute_move(struct state *state, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        write_operand(state, &operands[0], state_read(state, &operands[1]));
        return true;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(state, &operands[0],
                      operands[1].mem.base == ZYDIS_REGISTER_RIP
                          ? value_constant((int64_t)(instruction->end + operands[1].mem.disp.value))
                          : address_of(state, &operands[1]));
        return true;
    case ZYDIS_MNEMONIC_ADD:
        add_to_operand(state, operands, 1);
        return true;
    case ZYDIS_MNEMONIC_SUB:
        add_to_operand(state, operands, -1);
        return true;
    case ZYDIS_MNEMONIC_XOR:
        write_operand(state, &operands[0],
                      is_register_with_itself(operands) ? value_constant(0) : unknown);
        return true;
    default:
        return false;
    }
}

static void execute(struct state *state, const struct instruction *instruction)
{
    if (execute_stack_operation(state, instruction) || execute_move(state, instruction))
        return;
    for (unsigned i = 0; i < instruction->info.operand_count; i++)
        if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(state, &instruction->operands[i], unknown);
    // The kernel's result, which the decoder does not list.
    if (instruction->info.meta.category == ZYDIS_CATEGORY_SYSCALL ||
        instruction->info.mnemonic == ZYDIS_MNEMONIC_INT)
        state->registers[X86_AX] = unknown;
}

void state_execute(struct state *state, const struct instruction *instruction)
{
    execute(state, instruction);
    struct value *sp = &state->registers[X86_SP];
    if (sp->kind == VALUE_UNKNOWN && state->computed_bases < UINT8_MAX - X86_REGISTERS)
        *sp = value_initial(X86_REGISTERS + state->computed_bases++);
}
