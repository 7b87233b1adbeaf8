// SPDX-License-Identifier: LGPL-3.0-or-later
// What the instructions of an x86 file say about its frames, for code that has no unwind tables.
#include "function_guess.h"
#include "layout.h"
#include "x86.h"

enum {
    GUESSES = 3
};

// A guess may be the function before, which runs into this one past a call that never returns.
// That puts the stack out of alignment, which shows only if the instruction is a call itself.
static bool layout_from_guess(const struct code *code, const struct instruction *instruction,
                              struct layout *layout)
{
    struct function_guess guess = {.start = instruction->end};
    for (int i = 0; i < GUESSES && function_guess_start(code, guess.start - 1, &guess); i++) {
        if (!layout_from_entry(code, guess.start, instruction->end - 1, layout))
            continue;
        if (layout->is_root)
            return guess.is_called && !layout->is_doubtful;
        return !layout->is_doubtful || (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL &&
                                        layout->cfa.offset % STACK_ALIGNMENT == 0);
    }
    return false;
}

static bool find_layout(const struct code *code, const struct function_starts *functions,
                        const struct instruction *instruction, struct layout *layout)
{
    bool has_exit = layout_from_exit(code, instruction->address, layout);
    if (has_exit && !layout->is_doubtful)
        return true;
    uint64_t start;
    struct layout built;
    bool has_symbol = functions->find(functions->context, instruction->address, &start) &&
                      layout_from_entry(code, start, instruction->end - 1, &built);
    // 32-bit code pushes arguments, so even within a function a call that never returns misleads.
    if (!has_symbol && !layout_from_guess(code, instruction, &built))
        return has_exit && (code->word_size == 8 || layout->cfa.base == X86_BP);
    if (!has_exit || (has_symbol && !built.is_doubtful)) {
        *layout = built;
        return true;
    }
    return !value_comparable(built.cfa, layout->cfa) || built.cfa.offset == layout->cfa.offset;
}

static struct location locate(const struct code *code, const struct layout *layout, unsigned number)
{
    struct value value = layout->saved[number];
    if (value_equal(value, value_initial(number)))
        return (struct location){.kind = LOCATION_SAME};
    if (value.kind == VALUE_REGISTER)
        return location_value(dwarf_number(code, value.base), value.offset);
    if (value.kind != VALUE_LOADED)
        return location_undefined();
    if (value.base == layout->cfa.base)
        return location_memory(BASE_CFA, value.offset - layout->cfa.offset);
    return location_memory(dwarf_number(code, value.base), value.offset);
}

bool x86_analyse(const struct code *code, const struct function_starts *functions, struct pc pc,
                 struct rule *rule)
{
    struct instruction instruction;
    struct layout layout;
    if (!(pc.is_interrupted ? code_decode : code_decode_call_before)(code, pc.value,
                                                                     &instruction) ||
        !find_layout(code, functions, &instruction, &layout))
        return false;

    *rule =
        (struct rule){.method = UNSPOOL_METHOD_ANALYSIS, .return_address = location_undefined()};
    rule->cfa = location_value(dwarf_number(code, X86_SP), code->word_size);
    if (layout.is_root)
        return true;
    rule->cfa = location_value(dwarf_number(code, layout.cfa.base), layout.cfa.offset);
    rule->return_address = location_memory(BASE_CFA, -code->word_size);
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (register_is_callee_saved(code->word_size, number))
            rule->registers[dwarf_number(code, number)] = locate(code, &layout, number);
    return true;
}
