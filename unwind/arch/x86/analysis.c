// SPDX-License-Identifier: LGPL-3.0-or-later
#include "analysis.h"

#include "functions.h"
#include "layout.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    MAX_SEGMENTS = 8,
    MAX_ENTRY_LENGTH = 64, // instructions
    MAX_RUN_LENGTH = 512,
    GUESSES = 3,
};

struct analysis {
    struct code segments[MAX_SEGMENTS];
    size_t segment_count;
    struct function_table functions;
};

static void read_segments(struct analysis *analysis, Elf *elf, uint8_t word_size)
{
    size_t file_size, count;
    const char *file = elf_rawfile(elf, &file_size);
    if (!file || elf_getphdrnum(elf, &count) != 0)
        return;
    for (size_t i = 0; i < count && analysis->segment_count < MAX_SEGMENTS; i++) {
        GElf_Phdr header;
        if (gelf_getphdr(elf, (int)i, &header) && header.p_type == PT_LOAD && header.p_flags & PF_X)
            analysis->segments[analysis->segment_count++] = (struct code){
                header.p_vaddr,
                cursor_slice(cursor_over(file, file_size), header.p_offset, header.p_filesz),
                word_size,
            };
    }
}

struct analysis *analysis_open(Elf *elf, enum unspool_arch arch)
{
    if (arch != UNSPOOL_ARCH_X86_64 && arch != UNSPOOL_ARCH_X86)
        return NULL;
    struct analysis *analysis = calloc(1, sizeof *analysis);
    if (analysis) {
        read_segments(analysis, elf, arch == UNSPOOL_ARCH_X86_64 ? 8 : 4);
        analysis->functions = function_table_read(elf);
    }
    return analysis;
}

void analysis_close(struct analysis *analysis)
{
    if (analysis)
        function_table_clear(&analysis->functions);
    free(analysis);
}

// An address outside all segments gets an empty run of code, in which nothing decodes.
static const struct code *code_at(const struct analysis *analysis, uint64_t address)
{
    static const struct code none;
    for (size_t i = 0; i < analysis->segment_count; i++)
        if (code_contains(&analysis->segments[i], address))
            return &analysis->segments[i];
    return &none;
}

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

static bool find_layout(const struct analysis *analysis, const struct code *code,
                        const struct instruction *instruction, struct layout *layout)
{
    bool has_exit = layout_from_exit(code, instruction->address, layout);
    if (has_exit && !layout->is_doubtful)
        return true;
    uint64_t start;
    struct layout built;
    bool has_symbol = function_table_find(&analysis->functions, instruction->address, &start) &&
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

static unsigned dwarf_number(const struct code *code, unsigned number)
{
    static const uint8_t first_eight_in_64_bits[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return code->word_size == 8 && number < 8 ? first_eight_in_64_bits[number] : number;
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

bool analysis_find_rule(const struct analysis *analysis, uint64_t address, bool is_return_address,
                        struct rule *rule)
{
    const struct code *code = code_at(analysis, address - is_return_address);
    struct instruction instruction;
    struct layout layout;
    if (!(is_return_address ? code_decode_call_before : code_decode)(code, address, &instruction) ||
        !find_layout(analysis, code, &instruction, &layout))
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

bool analysis_follows_call(const struct analysis *analysis, uint64_t return_address)
{
    struct instruction call;
    return code_decode_call_before(code_at(analysis, return_address - 1), return_address, &call);
}

bool analysis_call_target(const struct analysis *analysis, uint64_t return_address,
                          uint64_t *target)
{
    struct instruction call;
    return code_decode_call_before(code_at(analysis, return_address - 1), return_address, &call) &&
           instruction_target(&call, target);
}

uint64_t analysis_entry_end(const struct analysis *analysis, uint64_t entry)
{
    const struct code *code = code_at(analysis, entry);
    uint64_t address = entry, next_callee = UINT64_MAX, target;
    struct instruction instruction;
    for (int i = 0; i < MAX_ENTRY_LENGTH && address < next_callee; i++) {
        if (!code_decode(code, address, &instruction))
            break;
        address = instruction.end;
        if (!instruction_falls_through(&instruction))
            break;
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL &&
            instruction_target(&instruction, &target) && target > entry && target < next_callee &&
            !instruction_reads_own_address(code, &instruction))
            next_callee = target;
    }
    return address < next_callee ? address : next_callee;
}

// Addresses in the order in which they were found, each once.
struct frontier {
    uint64_t addresses[MAX_RUN_LENGTH];
    size_t count;
    uint16_t index_plus_one[2 * MAX_RUN_LENGTH]; // a hash table
};

static void frontier_add(struct frontier *frontier, uint64_t address)
{
    uint16_t *slot;
    for (uint64_t i = address; *(slot = &frontier->index_plus_one[i % (2 * MAX_RUN_LENGTH)]); i++)
        if (frontier->addresses[*slot - 1] == address)
            return;
    if (frontier->count < MAX_RUN_LENGTH) {
        frontier->addresses[frontier->count++] = address;
        *slot = frontier->count;
    }
}

bool analysis_runs_to(const struct analysis *analysis, uint64_t from, uint64_t to,
                      unsigned max_instructions)
{
    const struct code *code = code_at(analysis, from);
    struct frontier frontier = {0};
    frontier_add(&frontier, from);
    for (size_t next = 0, steps = 0; next < frontier.count && steps <= max_instructions; steps++) {
        for (size_t level_end = frontier.count; next < level_end; next++) {
            struct instruction instruction;
            uint64_t target;
            if (frontier.addresses[next] == to)
                return true;
            if (!code_decode(code, frontier.addresses[next], &instruction) ||
                instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL)
                continue;
            if (instruction_falls_through(&instruction))
                frontier_add(&frontier, instruction.end);
            if (instruction_target(&instruction, &target))
                frontier_add(&frontier, target);
        }
    }
    return false;
}
