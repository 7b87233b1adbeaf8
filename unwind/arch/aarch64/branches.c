// SPDX-License-Identifier: LGPL-3.0-or-later
// The branches of aarch64 code, which builds an address in two steps: adrp gives its page,
// and add or ldr the rest.
#include "aarch64.h"
#include "instruction.h"

enum {
    LOOK_BACK = 8,      // instructions
    FIRST_SCRATCH = 16, // this register and the next are the linker's
};

#define NOP 0xd503201f
#define BTI_C 0xd503245f

bool aarch64_decode_flow(const struct code *code, uint64_t address, struct flow *flow)
{
    uint32_t word = fetch(code, address);
    int32_t conditional = conditional_distance(word);
    bool is_direct = (word & 0x7c000000) == 0x14000000; // b, bl
    int64_t distance = is_direct ? signed_field(word, 0, 26) : conditional;
    *flow = (struct flow){
        .next = address + INSTRUCTION_SIZE,
        .target = address + distance * INSTRUCTION_SIZE,
        .is_call = is_call(word),
        .is_jump = is_jump(word) || is_indirect_jump(word) || conditional,
        .is_return = is_return(word),
        .falls_through = !is_jump(word) && !is_return(word) && !is_dead_end(word),
        .has_target = is_direct || conditional,
        .is_padding = word == NOP || !word,
    };
    return address % INSTRUCTION_SIZE == 0 && code_contains(code, address);
}

// Moves `*address` back to the nearest instruction that may write the register, within straight
// code, and returns that instruction; or 0.
static uint32_t find_writer(const struct code *code, uint64_t *address, unsigned number)
{
    for (int i = 0; i < LOOK_BACK; i++) {
        struct flow flow;
        *address -= INSTRUCTION_SIZE;
        if (!aarch64_decode_flow(code, *address, &flow) || flow.is_call || flow.is_jump ||
            !flow.falls_through)
            return 0;
        uint32_t word = fetch(code, *address);
        bool is_pair = (word & 0x3a000000) == 0x28000000;
        if (field(word, 0, 5) == number || (is_pair && field(word, 10, 5) == number))
            return word;
    }
    return 0;
}

// Where br or blr at `address` leads.
static struct branch read_destination(const struct code *code, uint64_t address)
{
    struct branch branch = {
        .from = address, .end = address + INSTRUCTION_SIZE, .kind = BRANCH_INDIRECT};
    uint64_t at = address;
    uint32_t last = find_writer(code, &at, field(fetch(code, address), 5, 5));
    if ((last & 0xfec00000) == 0xaa000000 && field(last, 5, 5) == 31) // mov, as gcc's to x16
        last = find_writer(code, &at, field(last, 16, 5));
    if ((last & 0xff000000) == 0x8b000000) // add, of two registers
        branch.kind = BRANCH_SUM;
    if (!loads_word(last) && !adds_constant(last))
        return branch;
    uint32_t first = find_writer(code, &at, field(last, 5, 5));
    if (is_adrp(first)) {
        branch.from = at;
        branch.has_steps = true;
        branch.to = page_of(first, at) + field(last, 10, 12) * (loads_word(last) ? 8 : 1);
        branch.kind = loads_word(last) ? BRANCH_SLOT : BRANCH_JUMP;
    }
    return branch;
}

// The CFI of older versions of clang does not describe epilogues.
static bool follows_epilogue(const struct code *code, uint64_t address)
{
    for (int i = 1; i <= LOOK_BACK; i++) {
        uint32_t word = fetch(code, address - i * INSTRUCTION_SIZE);
        if ((word & 0xffc003e0) == 0xa8c003e0 || (word & 0xffe00fe0) == 0xf84007e0 ||
            (word & 0xff8003ff) == 0x910003ff) // ldp or ldr that pops, or add to sp
            return true;
    }
    return false;
}

static struct branch read_branch(const struct code *code, uint64_t address, const struct flow *flow)
{
    struct branch branch = {.from = address, .end = flow->next};
    if (flow->is_call) {
        branch.kind = BRANCH_CALL;
    } else if (flow->has_target) {
        branch = branch_new(BRANCH_JUMP, address, flow->next, flow->target);
        branch.is_conditional = flow->falls_through;
    } else if (flow->is_jump) {
        branch = read_destination(code, address);
        branch.follows_epilogue = follows_epilogue(code, address);
    }
    return branch;
}

bool aarch64_scan(const struct code *code, const struct branch_scan *scan)
{
    uint64_t address = scan->start;
    bool runs_on = true;
    for (struct flow flow; address < scan->end && aarch64_decode_flow(code, address, &flow);
         address = flow.next) {
        struct branch branch = read_branch(code, address, &flow);
        if (branch.kind)
            scan->visit(scan->context, branch);
        if (fetch(code, address) != NOP)
            runs_on = flow.falls_through && !flow.is_call;
    }
    if (runs_on)
        scan->visit(scan->context,
                    branch_new(BRANCH_RUN_ON, address - INSTRUCTION_SIZE, address, address));
    return address == scan->end;
}

struct branch aarch64_call_before(const struct code *code, __attribute__((unused)) uint64_t got,
                                  uint64_t return_address)
{
    uint64_t address = return_address - INSTRUCTION_SIZE;
    struct flow flow;
    if (!aarch64_decode_flow(code, address, &flow) || !flow.is_call)
        return (struct branch){0};
    if (flow.has_target)
        return branch_new(BRANCH_JUMP, address, return_address, flow.target);
    struct branch call = read_destination(code, address);
    if (call.kind != BRANCH_SLOT)
        call = branch_new(BRANCH_INDIRECT, address, return_address, 0);
    return call;
}

// An object reaches upwards from its address. Where the frame pointer points is not followed.
bool aarch64_slot_may_escape(const struct code *body, const struct spill_slot *slot)
{
    for (uint64_t at = body->address; code_contains(body, at); at += INSTRUCTION_SIZE) {
        uint32_t word = fetch(body, at);
        bool is_sum = (word & 0xbf800000) == 0x91000000 || (word & 0xbfe00000) == 0x8b200000;
        unsigned from = field(word, 5, 5), to = field(word, 0, 5);
        if (is_sum && to != AARCH64_SP && to != AARCH64_FP &&
            (from == AARCH64_FP ||
             (from == AARCH64_SP &&
              !(adds_constant(word) && (int32_t)field(word, 10, 12) > slot->offset))))
            return true;
    }
    return false;
}

bool aarch64_find_spill_slot(const struct code *body, uint64_t return_address,
                             struct spill_slot *slot)
{
    *slot = (struct spill_slot){.load = return_address - INSTRUCTION_SIZE};
    uint32_t load = find_writer(body, &slot->load, field(fetch(body, slot->load), 5, 5));
    slot->offset = (int32_t)field(load, 10, 12) * 8;
    for (uint64_t at = slot->load + INSTRUCTION_SIZE; at < return_address; at += INSTRUCTION_SIZE) {
        uint32_t word = fetch(body, at);
        bool is_access = (word & 0x0a000000) == 0x08000000;
        unsigned base = field(word, 5, 5);
        if (is_access && !loads_word(word) && (base == AARCH64_SP || base == AARCH64_FP))
            return false;
    }
    return loads_word(load) && field(load, 5, 5) == AARCH64_SP;
}

bool aarch64_find_call_register(const struct code *body, uint64_t return_address, unsigned *number)
{
    const unsigned first_preserved = 19;
    uint32_t word = fetch(body, return_address - INSTRUCTION_SIZE);
    *number = field(word, 5, 5);
    return (word & 0xfffffc1f) == 0xd63f0000 && *number >= first_preserved &&
           *number < AARCH64_FP; // blr
}

// PLT stubs and the linker's veneers compute an address in its own two registers, and jump there.
struct branch aarch64_stub_at(const struct code *code, __attribute__((unused)) uint64_t got,
                              uint64_t address)
{
    const unsigned longest = 5;
    uint64_t start = address + (fetch(code, address) == BTI_C ? INSTRUCTION_SIZE : 0);
    uint32_t first = fetch(code, start);
    bool is_literal = (first & 0xff000000) == 0x58000000; // ldr, from beside the veneer
    if ((!is_adrp(first) && !is_literal) || field(first, 0, 5) != FIRST_SCRATCH)
        return (struct branch){0};
    for (unsigned i = 1; i < longest; i++) {
        uint64_t at = start + i * INSTRUCTION_SIZE;
        if (!is_indirect_jump(fetch(code, at)))
            continue;
        struct branch jump = read_destination(code, at);
        return jump.from == start ? jump : branch_new(BRANCH_INDIRECT, address, jump.end, 0);
    }
    return (struct branch){0};
}
