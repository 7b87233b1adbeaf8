// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads a frame's layout from the way in which the function built it.
#include "layout.h"

// Where on the stack the caller's value of a register was put, or an unknown value.
static struct value find_save(const struct state *state, unsigned number)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (state->slots[i].address.base == X86_SP &&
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

static bool read_layout(const struct path *path, struct layout *layout)
{
    const struct state *state = &path->state;
    *layout = (struct layout){.is_root = is_outermost(state), .is_doubtful = path->is_doubtful};
    if (layout->is_root)
        return true;
    // A frame pointer holds on every path, while another path may have run an alloca.
    struct value bp = state->registers[X86_BP];
    unsigned base =
        bp.kind == VALUE_REGISTER && value_equal(bp, find_save(state, X86_BP)) ? X86_BP : X86_SP;
    struct value depth = state->registers[base];
    struct value cfa = value_add(value_initial(X86_SP), state->word_size);
    if (!value_comparable(depth, cfa) || depth.offset > 0 || !path_is_aligned_with(path, cfa))
        return false;

    layout->cfa = value_add(value_initial(base), cfa.offset - depth.offset);
    for (unsigned number = 0; number < X86_REGISTERS; number++) {
        struct value slot = find_save(state, number);
        if (slot.kind == VALUE_REGISTER)
            layout->saved[number] = (struct value){VALUE_LOADED, base, slot.offset - depth.offset};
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
