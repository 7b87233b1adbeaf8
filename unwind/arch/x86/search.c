// SPDX-License-Identifier: LGPL-3.0-or-later
#include "search.h"

#include "callee.h"
#include "jump_table.h"

#include <stdlib.h>

enum {
    SEARCH_LENGTH = 4096, // instructions; exit.c joins searches to go further
    MAX_CALLEES_WITHOUT_FILE = 16,
    LONGEST_PROBE_LOOP = 32, // bytes
};

struct visit {
    uint64_t address_plus_one;
    struct value sp;
};

struct paths {
    struct path *items;
    size_t count, capacity;
};

struct search {
    const struct code *code;
    size_t max_visits;
    unsigned depth; // of calls
    unsigned callees_read;
    struct visit *visits; // a hash table, at most half full
    size_t visit_count, visit_capacity;
    struct paths waiting, more_doubtful;
    struct path path;
    struct instruction instruction; // at the end of `path`
    bool has_path, has_called_out;
};

// Leaves a copy of the present path to go on at `address`. Losing it only makes an answer rarer.
static void postpone(struct search *search, struct paths *paths, uint64_t address)
{
    if (paths->count == paths->capacity) {
        size_t capacity = 2 * paths->capacity + 4;
        struct path *items = reallocarray(paths->items, capacity, sizeof *items);
        if (!items)
            return;
        paths->items = items;
        paths->capacity = capacity;
    }
    paths->items[paths->count] = search->path;
    paths->items[paths->count++].address = address;
}

struct search *search_in_callee(const struct code *code, uint64_t start, size_t max_visits,
                                unsigned depth)
{
    struct search *search = malloc(sizeof *search);
    if (search) {
        *search = (struct search){.code = code, .max_visits = max_visits, .depth = depth};
        state_init(&search->path.state, code->word_size);
        postpone(search, &search->waiting, start);
    }
    return search;
}

struct search *search_new(const struct code *code, uint64_t start)
{
    return search_in_callee(code, start, SEARCH_LENGTH, 0);
}

void search_free(struct search *search)
{
    if (!search)
        return;
    free(search->visits);
    free(search->waiting.items);
    free(search->more_doubtful.items);
    free(search);
}

static struct visit *find_visit(struct search *search, uint64_t address)
{
    for (uint64_t i = address * 0x9e3779b97f4a7c15 >> 32;; i++) {
        struct visit *visit = &search->visits[i & (search->visit_capacity - 1)];
        if (!visit->address_plus_one || visit->address_plus_one == address + 1)
            return visit;
    }
}

static bool make_room_for_visit(struct search *search)
{
    size_t old_capacity = search->visit_capacity, capacity = old_capacity ? 4 * old_capacity : 128;
    if (2 * search->visit_count < old_capacity)
        return true;
    struct visit *old = search->visits, *visits = calloc(capacity, sizeof *visits);
    if (!visits)
        return false;
    search->visits = visits;
    search->visit_capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].address_plus_one)
            *find_visit(search, old[i].address_plus_one - 1) = old[i];
    free(old);
    return true;
}

// A compiler rarely knows that a function pointer never returns, unless it is in the GOT.
static bool calls_function_pointer(const struct instruction *call)
{
    const ZydisDecodedOperand *operand = &call->operands[0];
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ||
           (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RIP &&
            operand->mem.base != ZYDIS_REGISTER_EBX && operand->mem.base != ZYDIS_REGISTER_NONE);
}

static bool pass_call(struct search *search)
{
    struct path *path = &search->path;
    uint64_t target;
    if (instruction_reads_own_address(search->code, &search->instruction)) {
        state_push(&path->state, (struct value){.kind = VALUE_UNKNOWN});
        return true;
    }
    struct callee callee = {0};
    if (instruction_target(&search->instruction, &target) &&
        (search->code->file || search->callees_read++ < MAX_CALLEES_WITHOUT_FILE))
        callee = callee_at(search->code, target, search->depth);
    if (callee.is_self_contained) {
        state_call(&path->state, callee.argument_bytes, callee.kept);
        return true;
    }
    search->has_called_out = true;
    if (!path_is_aligned_with(path, path->state.registers[X86_SP]))
        return false;
    state_call(&path->state, 0, 0);
    path->call_sp = path->state.registers[X86_SP];
    // In 32-bit code even a callee that returns is a doubt, since it may pop an argument.
    if (search->code->word_size == 8 && calls_function_pointer(&search->instruction))
        return true;
    path->doubts++;
    postpone(search, &search->more_doubtful, search->instruction.end);
    return false;
}

static bool pass_jump(struct search *search)
{
    if (instruction_target(&search->instruction, &search->path.address) ||
        jump_table_first_target(search->code, &search->instruction, &search->path.address))
        return true;
    struct value target = state_read(&search->path.state, &search->instruction.operands[0]);
    search->path.address = target.offset;
    return target.kind == VALUE_CONSTANT && target.offset > 0;
}

// For a loop in the middle of which the search began.
static bool closes_probe_loop(const struct search *search, uint64_t target)
{
    uint64_t end = search->instruction.address;
    if (end - target > LONGEST_PROBE_LOOP)
        return false;
    struct state state;
    state_init(&state, search->code->word_size);
    struct instruction instruction;
    for (; target < end; target = instruction.end) {
        if (!code_decode(search->code, target, &instruction) ||
            !instruction_falls_through(&instruction) ||
            instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL)
            return false;
        state_execute(&state, &instruction);
    }
    return state.registers[X86_SP].base == X86_SP && state.registers[X86_SP].offset;
}

static void pass_branch(struct search *search, uint64_t target)
{
    const struct visit *visit = find_visit(search, target);
    struct value *sp = &search->path.state.registers[X86_SP];
    if (visit->address_plus_one ? value_comparable(visit->sp, *sp) && visit->sp.offset != sp->offset
                                : closes_probe_loop(search, target))
        *sp = (struct value){.kind = VALUE_UNKNOWN}; // a loop that moves it, as stack probes do
    else if (!visit->address_plus_one)
        postpone(search, &search->waiting, target);
}

static bool is_final_system_call(const struct search *search)
{
    struct value number = search->path.state.registers[X86_AX];
    if (number.kind != VALUE_CONSTANT)
        return false;
    // exit, exit_group, and the returns from a signal handler
    if (search->instruction.info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return number.offset == 60 || number.offset == 231 || number.offset == 15;
    return search->instruction.info.mnemonic == ZYDIS_MNEMONIC_INT &&
           (number.offset == 1 || number.offset == 252 || number.offset == 173 ||
            number.offset == 119);
}

// Moves the present path past its instruction. False if it ends there.
static bool advance(struct search *search)
{
    const struct instruction *instruction = &search->instruction;
    search->path.address = instruction->end;
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL)
        return pass_call(search);
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP)
        return pass_jump(search);
    if (!instruction_falls_through(instruction) || is_final_system_call(search))
        return false;
    state_execute(&search->path.state, instruction);
    uint64_t target;
    if (instruction->info.meta.category == ZYDIS_CATEGORY_COND_BR &&
        instruction_target(instruction, &target))
        pass_branch(search, target);
    return true;
}

// Decodes the present path's instruction, unless another path has been there.
static bool arrive(struct search *search)
{
    uint64_t address = search->path.address;
    struct visit *visit = find_visit(search, address);
    if (visit->address_plus_one || !code_decode(search->code, address, &search->instruction))
        return false;
    *visit = (struct visit){address + 1, search->path.state.registers[X86_SP]};
    search->visit_count++;
    return true;
}

static bool resume_waiting_path(struct search *search)
{
    if (!search->waiting.count) {
        struct paths empty = search->waiting;
        search->waiting = search->more_doubtful;
        search->more_doubtful = empty;
    }
    if (!search->waiting.count)
        return false;
    search->path = search->waiting.items[--search->waiting.count];
    return true;
}

bool search_next(struct search *search, const struct path **path,
                 const struct instruction **instruction)
{
    if (search_was_cut(search) || !make_room_for_visit(search))
        return false;
    search->has_path = search->has_path && advance(search) && arrive(search);
    while (!search->has_path && resume_waiting_path(search))
        search->has_path = arrive(search);
    *path = &search->path;
    *instruction = &search->instruction;
    return search->has_path;
}

void search_drop_path(struct search *search)
{
    search->has_path = false;
}

bool search_has_called_out(const struct search *search)
{
    return search->has_called_out;
}

bool search_was_cut(const struct search *search)
{
    return search->visit_count == search->max_visits;
}
