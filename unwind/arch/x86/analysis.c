// SPDX-License-Identifier: LGPL-3.0-or-later
// What the instructions of an x86 file say about its frames, for code that has no unwind tables.
#include "closure.h"
#include "function_guess.h"
#include "layout.h"
#include "x86.h"

enum {
    GUESSES = 3
};

// A guess may be the function before, which runs into this one past a call that never returns.
// That puts the stack out of alignment, which shows only if the instruction is a call itself.
static bool confirms_guess(const struct instruction *instruction, const struct layout *layout)
{
    return !layout->doubts || (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL &&
                               layout->cfa.offset % STACK_ALIGNMENT == 0);
}

static bool layout_from_guess(const struct code *code, const struct instruction *instruction,
                              struct layout *layout)
{
    struct function_guess guess = {.start = instruction->end};
    for (int i = 0; i < GUESSES && function_guess_start(code, guess.start - 1, &guess); i++) {
        if (!layout_from_entry(code, guess.start, instruction->end - 1, layout))
            continue;
        if (layout->is_root)
            return guess.is_called && !layout->doubts;
        return confirms_guess(instruction, layout);
    }
    return false;
}

// A codec's routines are put into tables by code that lies megabytes away.
static bool layout_from_far_entry(const struct code *code, const struct function_starts *functions,
                                  const struct instruction *instruction, struct layout *layout)
{
    uint64_t start = instruction->end;
    for (int i = 0; i < GUESSES && functions->find_entry &&
                    functions->find_entry(functions->context, start - 1, &start);
         i++)
        if (layout_from_entry(code, start, instruction->end - 1, layout))
            return !layout->is_root && confirms_guess(instruction, layout);
    return false;
}

static bool find_layout(const struct code *code, const struct function_starts *functions,
                        const struct instruction *instruction, struct layout *layout)
{
    bool has_exit = layout_from_exit(code, instruction->address, layout);
    if (has_exit ? !layout->doubts
                 : layout_in_closure_trampoline(code, instruction->address, layout))
        return true;
    uint64_t start;
    struct layout built;
    bool has_symbol = functions->find(functions->context, instruction->address, &start) &&
                      layout_from_entry(code, start, instruction->end - 1, &built);
    // 32-bit code pushes arguments, so even within a function a call that never returns misleads.
    if (!has_symbol && !layout_from_guess(code, instruction, &built))
        return has_exit ? code->word_size == 8 || layout->cfa.base == X86_BP
                        : layout_from_far_entry(code, functions, instruction, layout);
    if (!has_exit || (has_symbol && !built.doubts)) {
        *layout = built;
        return true;
    }
    return !value_comparable(built.cfa, layout->cfa) || built.cfa.offset == layout->cfa.offset;
}

// Where a word lies that has not been changed since it was loaded.
static struct location locate_word(const struct code *code, const struct layout *layout,
                                   struct value value)
{
    struct value cfa = layout->cfa;
    if (value.kind == VALUE_LOADED_TWICE && cfa.kind == VALUE_LOADED && value.base == cfa.base &&
        value.offset == cfa.offset)
        return location_memory(BASE_CFA, value.addend - cfa.addend);
    if (value.kind == VALUE_LOADED && !value.addend && cfa.kind == VALUE_REGISTER &&
        value.base == cfa.base)
        return location_memory(BASE_CFA, value.offset - cfa.offset);
    return value_location(code, value);
}

struct location value_location(const struct code *code, struct value value)
{
    if (!value_is_from_start(value) || value.kind == VALUE_LOADED_TWICE)
        return location_undefined();
    if (value.kind == VALUE_REGISTER)
        return location_value(dwarf_number(code, value.base), value.offset);
    struct location location = location_memory(dwarf_number(code, value.base), value.offset);
    location.addend = value.addend;
    return location;
}

// Hand-written code keeps values in any register across a call. Of those that the ABI does not
// preserve, a rule gives only the ones that are intact or saved, so that few rules differ.
static void locate_registers(const struct code *code, const struct layout *layout,
                             struct rule *rule)
{
    for (unsigned number = 0; number < (code->word_size == 8 ? X86_REGISTERS : X86_IP); number++) {
        struct value value = layout->saved[number];
        if (number == X86_SP || value_equal(value, value_initial(number)))
            continue;
        struct location location = locate_word(code, layout, value);
        bool is_wanted = register_is_callee_saved(code->word_size, number) ||
                         (location.kind == LOCATION_MEMORY && location.base == BASE_CFA);
        rule->registers[dwarf_number(code, number)] = is_wanted ? location : location_undefined();
    }
}

void layout_to_rule(const struct code *code, const struct layout *layout, struct rule *rule)
{
    *rule =
        (struct rule){.method = UNSPOOL_METHOD_ANALYSIS, .return_address = location_undefined()};
    rule->cfa = location_value(dwarf_number(code, X86_SP), code->word_size);
    if (layout->is_root)
        return;
    rule->cfa = value_location(code, layout->cfa);
    rule->return_address = location_memory(BASE_CFA, -code->word_size);
    locate_registers(code, layout, rule);
}

static bool decode_at(const struct code *code, struct pc pc, struct instruction *instruction)
{
    return (pc.is_interrupted ? code_decode : code_decode_call_before)(code, pc.value, instruction);
}

bool x86_analyse(const struct code *code, const struct function_starts *functions, struct pc pc,
                 struct rule *rule)
{
    struct instruction instruction;
    struct layout layout;
    if (!decode_at(code, pc, &instruction) || !find_layout(code, functions, &instruction, &layout))
        return false;

    layout_to_rule(code, &layout, rule);
    return true;
}

bool x86_analyse_jump(const struct code *code, struct pc pc, struct rule *rule)
{
    struct instruction instruction;
    struct layout layout;
    if (!decode_at(code, pc, &instruction) || !layout_at_jump(code, instruction.address, &layout))
        return false;
    *rule = (struct rule){.kind = RULE_UNKNOWN,
                          .cfa = value_location(code, layout.saved[X86_SP]),
                          .return_address = value_location(code, layout.target)};
    locate_registers(code, &layout, rule);
    return true;
}
