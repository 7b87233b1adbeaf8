// SPDX-License-Identifier: LGPL-3.0-or-later
#include "search.h"

#include <stdlib.h>

// Limits on instructions. Only a few giant functions exceed them.
enum {
    SEARCH_LENGTH = 4096,
    CALLEE_LENGTH = 256,
    CALLEES_TOTAL_LENGTH = 8192,
    LENGTH_PER_WAITING_PATH = 16,
};

struct visit {
    uint64_t address_plus_one;
    struct value sp;
};

struct search {
    const struct code *code;
    unsigned length, visit_count;
    unsigned callee_fuel; // how many instructions of callees may still be read
    struct visit *visits; // a hash table of twice `length`
    struct path path;
    struct instruction instruction;
    bool has_path;
    unsigned first_waiting, waiting_count, waiting_room;
    struct path waiting[]; // a ring, in order of doubt
};

static struct search *search_new_of_length(const struct code *code, uint64_t start, unsigned length)
{
    unsigned room = length / LENGTH_PER_WAITING_PATH;
    struct search *search = malloc(sizeof *search + room * sizeof *search->waiting);
    struct visit *visits = calloc(2 * length, sizeof *visits);
    if (!search || !visits) {
        free(search);
        free(visits);
        return NULL;
    }
    *search = (struct search){
        .code = code, .length = length, .visits = visits, .waiting_count = 1, .waiting_room = room};
    search->waiting[0] = (struct path){.address = start};
    state_init(&search->waiting[0].state, code->word_size);
    return search;
}

struct search *search_new(const struct code *code, uint64_t start)
{
    struct search *search = search_new_of_length(code, start, SEARCH_LENGTH);
    if (search)
        search->callee_fuel = CALLEES_TOTAL_LENGTH;
    return search;
}

void search_free(struct search *search)
{
    if (search)
        free(search->visits);
    free(search);
}

static struct visit *find_visit(struct search *search, uint64_t address)
{
    for (uint64_t i = address * 0x9e3779b97f4a7c15 >> 32;; i++) {
        struct visit *visit = &search->visits[i & (2 * search->length - 1)];
        if (!visit->address_plus_one || visit->address_plus_one == address + 1)
            return visit;
    }
}

// Leaves a copy of the present path to go on at `address`, before or after all others.
static void postpone(struct search *search, uint64_t address, bool to_the_end)
{
    unsigned room = search->waiting_room;
    if (search->waiting_count == room)
        return;
    if (!to_the_end)
        search->first_waiting = (search->first_waiting + room - 1) % room;
    unsigned index = search->first_waiting + (to_the_end ? search->waiting_count : 0);
    search->waiting[index % room] = search->path;
    search->waiting[index % room].address = address;
    search->waiting_count++;
}

// Looks for a way through the callee to a `ret` that passes no doubtful call.
static bool callee_returns(struct search *search, uint64_t callee, unsigned *argument_bytes)
{
    if (search->callee_fuel < CALLEE_LENGTH)
        return false;
    struct search *inner = search_new_of_length(search->code, callee, CALLEE_LENGTH);
    const struct path *path;
    const struct instruction *instruction;
    bool returns = false;
    while (inner && !returns && search_next(inner, &path, &instruction) && !path->is_doubtful) {
        search->callee_fuel--;
        returns = instruction->info.mnemonic == ZYDIS_MNEMONIC_RET &&
                  value_equal(path->state.registers[X86_SP], value_initial(X86_SP));
        if (returns && instruction->info.operand_count_visible)
            *argument_bytes = instruction->operands[0].imm.value.u;
    }
    search_free(inner);
    return returns;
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
    uint64_t callee;
    unsigned argument_bytes = 0;
    if (instruction_reads_own_address(search->code, &search->instruction)) {
        state_push(&path->state, (struct value){.kind = VALUE_UNKNOWN});
        return true;
    }
    if (instruction_target(&search->instruction, &callee) &&
        callee_returns(search, callee, &argument_bytes)) {
        state_call(&path->state, argument_bytes);
        return true;
    }
    if (!path_is_aligned_with(path, path->state.registers[X86_SP]))
        return false;
    state_call(&path->state, 0);
    // In 32-bit code even a callee that returns is a doubt, since it may pop an argument.
    if (search->code->word_size == 8 && calls_function_pointer(&search->instruction))
        return true;
    path->call_sp = path->state.registers[X86_SP];
    path->is_doubtful = true;
    postpone(search, search->instruction.end, true);
    return false;
}

static void pass_branch(struct search *search, uint64_t target)
{
    const struct visit *visit = find_visit(search, target);
    struct value *sp = &search->path.state.registers[X86_SP];
    if (!visit->address_plus_one)
        postpone(search, target, false);
    else if (value_comparable(visit->sp, *sp) && visit->sp.offset != sp->offset)
        *sp = (struct value){.kind = VALUE_UNKNOWN}; // a loop that moves it, as stack probes do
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
        return instruction_target(instruction, &search->path.address);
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

bool search_next(struct search *search, const struct path **path,
                 const struct instruction **instruction)
{
    if (search->visit_count == search->length)
        return false;
    search->has_path = search->has_path && advance(search) && arrive(search);
    while (!search->has_path && search->waiting_count) {
        search->path = search->waiting[search->first_waiting];
        search->first_waiting = (search->first_waiting + 1) % search->waiting_room;
        search->waiting_count--;
        search->has_path = arrive(search);
    }
    *path = &search->path;
    *instruction = &search->instruction;
    return search->has_path;
}
