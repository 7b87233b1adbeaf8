// SPDX-License-Identifier: LGPL-3.0-or-later
// There are no tables or symbols to go by, so this follows the flow of control.
#include "kernel_frame.h"

enum {
    MAX_INSTRUCTIONS = 8192,
    MAX_RUNS = 512,
    MAX_TRAMPOLINES = 4,
    LONGEST_FUNCTION = 1 << 15,
};

// Visits the instructions that can follow a start, without entering calls.
struct search {
    const struct arch *arch;
    const struct code *code;
    unsigned visited, run_count, current;
    // Straight code that has been visited. Those after the current one are still empty.
    struct run {
        uint64_t start, end;
    } runs[MAX_RUNS];
    bool is_partial; // it met a limit
    uint64_t address;
    struct flow flow; // of the instruction there
};

static void search_start(struct search *search, const struct arch *arch, const struct code *code,
                         uint64_t start)
{
    search->arch = arch;
    search->code = code;
    search->visited = search->current = search->is_partial = 0;
    search->runs[0] = (struct run){start, start};
    search->run_count = 1;
}

// Whether another run than `except` holds the address, or will start there.
static bool is_in_run(const struct search *search, uint64_t address, const struct run *except)
{
    for (const struct run *run = search->runs; run < search->runs + search->run_count; run++)
        if (run != except &&
            (address == run->start || (address > run->start && address < run->end)))
            return true;
    return false;
}

static void search_later(struct search *search, uint64_t address)
{
    if (is_in_run(search, address, NULL))
        return;
    if (search->run_count < MAX_RUNS)
        search->runs[search->run_count++] = (struct run){address, address};
    else
        search->is_partial = true;
}

// Goes no further from the instruction that was visited last.
static void search_turn_back(struct search *search)
{
    search->flow.falls_through = false;
}

static bool search_next(struct search *search)
{
    if (search->visited && !search->flow.falls_through)
        search->current++;
    search->is_partial |= search->visited == MAX_INSTRUCTIONS;
    for (; search->current < search->run_count && search->visited < MAX_INSTRUCTIONS;
         search->current++) {
        struct run *run = &search->runs[search->current];
        search->address = run->end;
        if (is_in_run(search, run->end, run) ||
            !arch_decode_flow(search->arch, search->code, run->end, &search->flow))
            continue;
        run->end = search->flow.next;
        if (search->flow.is_jump && search->flow.has_target)
            search_later(search, search->flow.target);
        search->visited++;
        return true;
    }
    return false;
}

// Nothing changes the side before an instruction that shows it, so any way to one will do.
static enum frame_side find_side(const struct arch *arch, const struct code *code, uint64_t address)
{
    struct search search;
    for (search_start(&search, arch, code, address); search_next(&search);) {
        enum frame_side side = arch_kernel_frame_side(arch, code, search.address);
        if (side != SIDE_UNKNOWN)
            return side;
    }
    return SIDE_UNKNOWN;
}

// The next function may follow a call that does not return.
static void stay_in_function(struct search *search)
{
    if (search->flow.is_call &&
        arch_kernel_frame_side(search->arch, search->code, search->address) != SIDE_UNKNOWN &&
        find_side(search->arch, search->code, search->flow.next) != SIDE_WITHIN)
        search_turn_back(search);
}

// With `or_anywhere`, an indirect jump or a thunk counts as a way there.
static bool leads_to(const struct arch *arch, const struct code *code, uint64_t start,
                     uint64_t address, bool or_anywhere)
{
    struct search search;
    for (search_start(&search, arch, code, start); search_next(&search);) {
        const struct flow *flow = &search.flow;
        if (search.address == address)
            return true;
        if (or_anywhere &&
            ((flow->is_jump && !flow->has_target) ||
             (flow->is_call && arch_kernel_frame_side(arch, code, search.address) == SIDE_OUTSIDE)))
            return true;
        stay_in_function(&search);
    }
    return false;
}

// 0 unless a direct call ends at the address.
static uint64_t callee_before(const struct arch *arch, const struct code *code, uint64_t address)
{
    struct branch call = arch_call_before(arch, code, 0, address);
    return address && call.kind == BRANCH_JUMP ? call.to : 0;
}

// A search cannot replace the distance, since static keys and exception tables hide some jumps.
static bool call_can_lead_to(const struct arch *arch, const struct code *code,
                             uint64_t return_address, uint64_t address)
{
    uint64_t callee = callee_before(arch, code, return_address);
    return !callee || address - callee < LONGEST_FUNCTION ||
           leads_to(arch, code, callee, address, true);
}

// An address that follows a call has a frame, and its caller is next, whichever it is. But after a
// call that does not return, it may be the first of another function.
bool kernel_link_is_interrupted(const struct arch *arch, const struct code *code, uint64_t previous,
                                uint64_t address)
{
    return !arch_follows_call(arch, code, address) ||
           (find_side(arch, code, address) == SIDE_OUTSIDE &&
            !call_can_lead_to(arch, code, address, previous));
}

uint64_t kernel_link_read_register(const struct arch *arch, const struct code *code,
                                   uint64_t interrupted, uint64_t link_register)
{
    // A signature may take the place of any bits above the smallest address space.
    const uint64_t unsigned_bits = (UINT64_C(1) << 39) - 1;
    uint64_t address = (link_register & unsigned_bits) | (interrupted & ~unsigned_bits);
    return link_register && arch_follows_call(arch, code, address) ? address - 1 : 0;
}

enum kernel_link kernel_link_judge(const struct arch *arch, const struct code *code,
                                   uint64_t interrupted, uint64_t next)
{
    switch (find_side(arch, code, interrupted)) {
    case SIDE_OUTSIDE:
        return KERNEL_LINK_SKIPS;
    case SIDE_LEAVING:
        return next ? KERNEL_LINK_DOUBTFUL : KERNEL_LINK_SOUND;
    case SIDE_WITHIN:
        break;
    default:
        return KERNEL_LINK_DOUBTFUL;
    }
    // The assembly that enters the kernel and switches tasks makes calls without a frame.
    return call_can_lead_to(arch, code, next, interrupted) ? KERNEL_LINK_SOUND
                                                           : KERNEL_LINK_DOUBTFUL;
}

static uint64_t skip_trampolines(const struct arch *arch, const struct code *code, uint64_t address)
{
    struct flow flow;
    for (int i = 0; i < MAX_TRAMPOLINES && arch_decode_flow(arch, code, address, &flow); i++) {
        struct branch veneer = arch_stub_at(arch, code, 0, address);
        if (veneer.kind == BRANCH_JUMP)
            address = veneer.to;
        else if (flow.is_jump && flow.has_target && !flow.falls_through)
            address = flow.target;
        else
            break;
    }
    return address;
}

static bool is_call_of(const struct search *search, uint64_t interrupted)
{
    if (!search->flow.is_call || !search->flow.has_target)
        return false;
    uint64_t callee = skip_trampolines(search->arch, search->code, search->flow.target);
    return interrupted - callee < LONGEST_FUNCTION &&
           leads_to(search->arch, search->code, callee, interrupted, false);
}

uint64_t kernel_link_find_caller(const struct arch *arch, const struct code *code,
                                 uint64_t interrupted, uint64_t next)
{
    uint64_t caller = callee_before(arch, code, next), call_end = 0;
    if (!caller)
        return 0;
    caller = skip_trampolines(arch, code, caller);
    struct search search;
    for (search_start(&search, arch, code, caller); search_next(&search);) {
        if (is_call_of(&search, interrupted)) {
            if (call_end)
                return caller;
            call_end = search.flow.next;
        }
        stay_in_function(&search);
    }
    if (!call_end)
        return 0;
    return search.is_partial ? caller : call_end - 1;
}
