// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads a frame's layout from the way in which the function built it.
#include "layout.h"
#include "x86.h"

// Where on the stack the caller's value of a register was put, or an unknown value.
static struct value find_save(const struct state *state, unsigned number)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (value_comparable(state->slots[i].address, value_initial(X86_SP)) &&
            value_equal(state->slots[i].content, value_initial(number)))
            return state->slots[i].address;
    return (struct value){.kind = VALUE_UNKNOWN};
}

// The ABI marks the outermost frame with a zero frame pointer, whose old value nobody keeps.
static bool is_outermost(const struct state *state)
{
    return value_equal(state->registers[X86_BP], (struct value){.kind = VALUE_CONSTANT}) &&
           find_save(state, X86_BP).kind == VALUE_UNKNOWN;
}

// The first stack pointer, in terms of the present registers and stack; or an unknown value.
static struct value find_first_sp(const struct state *state)
{
    const struct value first = value_initial(X86_SP), *registers = state->registers;
    struct value sp = registers[X86_SP], bp = registers[X86_BP];
    // A frame pointer holds on every path, while another path may have run an alloca.
    if (bp.kind == VALUE_REGISTER && value_equal(bp, find_save(state, X86_BP)))
        return value_add(value_initial(X86_BP), -bp.offset);
    if (value_comparable(sp, first))
        return sp.offset > 0 ? (struct value){0} : value_add(first, -sp.offset);
    // The stack was aligned, so the function has put the old pointer aside.
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (value_comparable(slot->content, first) && value_comparable(slot->address, sp) &&
            slot->address.offset >= sp.offset)
            return value_add(value_load(value_add(first, slot->address.offset - sp.offset)),
                             -slot->content.offset);
    return (struct value){0};
}

static bool read_layout(const struct path *path, struct layout *layout)
{
    const struct state *state = &path->state;
    *layout = (struct layout){.is_root = is_outermost(state), .doubts = path->doubts};
    if (layout->is_root)
        return true;
    struct value first_sp = find_first_sp(state);
    if (first_sp.kind == VALUE_UNKNOWN ||
        !path_is_aligned_with(path, value_add(value_initial(X86_SP), state->word_size)))
        return false;

    layout->cfa = value_add(first_sp, state->word_size);
    for (unsigned number = 0; number < X86_REGISTERS; number++) {
        struct value slot = find_save(state, number);
        // Other registers are stored as arguments too, which a callee may change.
        if (slot.kind == VALUE_REGISTER && register_is_callee_saved(state->word_size, number))
            layout->saved[number] = value_load(value_add(first_sp, slot.offset));
        else if (value_equal(state->registers[number], value_initial(number)))
            layout->saved[number] = value_initial(number);
    }
    return true;
}

bool layout_from_entry(const struct code *code, uint64_t entry, uint64_t address,
                       struct layout *layout)
{
    struct search *search = search_new(code, entry);
    const struct path *path;
    const struct instruction *instruction;
    bool found = false;
    while (search && search_next(search, &path, &instruction)) {
        if (instruction->address <= address && address < instruction->end) {
            found = read_layout(path, layout);
            break;
        }
    }
    search_free(search);
    return found;
}

bool x86_calls_without_frame(const struct code *code, uint64_t start, uint64_t call)
{
    struct state state;
    state_init(&state, code->word_size);
    struct instruction instruction;
    for (; code_decode(code, start, &instruction) && instruction.end <= call;
         start = instruction.end) {
        if (!instruction_falls_through(&instruction) ||
            instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL)
            return false;
        state_execute(&state, &instruction);
        struct value sp = state.registers[X86_SP];
        if (state.slot_count || sp.kind != VALUE_REGISTER || sp.offset < 0)
            return false;
    }
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (number != X86_SP && value_comparable(state.registers[number], value_initial(X86_SP)))
            return false;
    return true;
}
