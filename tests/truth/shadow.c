// SPDX-License-Identifier: GPL-3.0-or-later
#include "shadow.h"

static struct code_range code_at(const struct shadow *shadow, const struct tracee *tracee,
                                 uint64_t address)
{
    return functions_find(shadow->functions, tracee->space, address, address);
}

static bool has_fixed_target(const struct shadow *shadow, const struct tracee *tracee)
{
    const struct instruction *last = &tracee->last;
    return last->is_direct ||
           functions_find(shadow->functions, tracee->space, last->address, last->target_slot)
                   .kind == CODE_GOT;
}

static void begin(struct shadow *shadow, struct activation activation)
{
    activation.first_tail_call = shadow->tail_calls.count;
    vec_push(&shadow->activations, activation);
}

// longjmp, exceptions and vfork move the stack pointer before they go anywhere, so an activation
// ends only with the branch that follows. The return from a signal may land in between.
static void end_activations(struct shadow *shadow, const struct tracee *tracee, uint64_t sp)
{
    while (shadow->activations.count && vec_last(&shadow->activations).slot < sp) {
        struct activation ended = shadow->activations.items[--shadow->activations.count];
        shadow->tail_calls.count = ended.first_tail_call;
        if (ended.is_signal && tracee->last.kind == INSTRUCTION_OTHER)
            break;
    }
}

// libffi moves its return address up into its caller's frame, and then calls from above the old
// one.
static void follow_moved_return_address(struct shadow *shadow, const struct tracee *tracee)
{
    size_t count = shadow->activations.count;
    if (count < 2 || tracee->sample.arch != UNSPOOL_ARCH_X86_64)
        return;
    struct activation *current = &shadow->activations.items[count - 1];
    struct cursor stack = cursor_over(tracee->sample.stack, tracee->sample.stack_size);
    for (uint64_t slot = tracee->sp;
         current->slot < tracee->last_sp && slot < current[-1].slot && !stack.failed; slot += 8)
        if (cursor_u64(&stack) == current->call_site + 1)
            current->slot = slot;
}

static void add_tail_call(struct shadow *shadow, size_t first, struct tail_call added)
{
    size_t kept = first;
    for (size_t i = first; i < shadow->tail_calls.count; i++) {
        struct tail_call earlier = shadow->tail_calls.items[i];
        added.is_indirect |= earlier.is_indirect;
        added.is_repeated |= earlier.jump == added.jump;
        if (earlier.jump != added.jump || !earlier.is_repeated)
            shadow->tail_calls.items[kept++] = earlier;
    }
    shadow->tail_calls.count = kept;
    vec_push(&shadow->tail_calls, added);
}

// For a branch after which the stack is as the activation found it. The lazy resolver is entered
// with more on the stack, so it needs no name to count as part of the transit.
static void follow_branch(struct shadow *shadow, const struct tracee *tracee,
                          struct activation *current)
{
    const struct instruction *last = &tracee->last;
    uint64_t ip = tracee->sample.ip;
    struct code_range to = code_at(shadow, tracee, ip);
    // Files share no code, so a jump to another is a call even where no symbol says so.
    bool is_entry = (to.kind == CODE_FUNCTION && to.start == ip) ||
                    (to.kind != CODE_STUB &&
                     space_find(tracee->space, ip) != space_find(tracee->space, last->address));
    if (current->is_in_transit) {
        if (to.kind == CODE_STUB)
            return;
        // A thunk also serves the jump of a switch.
        if (current->jumped_to_stub && to.kind != CODE_UNKNOWN && !is_entry)
            shadow->tail_calls.count--;
        else
            current->entered = ip;
        current->is_in_transit = current->jumped_to_stub = false;
        return;
    }
    struct code_range from = code_at(shadow, tracee, last->address);
    // In a stripped file, nothing marks the start of a function that has no CFI.
    is_entry |= from.kind == CODE_FUNCTION && from.start < from.end && to.start == to.end &&
                to.kind != CODE_PART && to.kind != CODE_STUB;
    if (last->kind != INSTRUCTION_JUMP || (!is_entry && to.kind != CODE_STUB))
        return;
    uint64_t host = from.kind == CODE_FUNCTION ? from.start : current->entered;
    if (ip == host)
        return;
    add_tail_call(shadow, current->first_tail_call,
                  (struct tail_call){.jump = last->address + last->size - 1,
                                     .entered = current->entered,
                                     .host = host,
                                     .is_indirect = !has_fixed_target(shadow, tracee)});
    if (is_entry)
        current->entered = ip;
    else
        current->is_in_transit = current->jumped_to_stub = true;
}

void shadow_follow(struct shadow *shadow, const struct tracee *tracee)
{
    const struct instruction *last = &tracee->last;
    uint64_t ip = tracee->sample.ip, sp = tracee->sp, next = last->address + last->size;
    if (tracee->entered_handler) {
        begin(shadow, (struct activation){.call_site = last->address,
                                          .slot = tracee->last_sp - 1,
                                          .is_signal = true});
        begin(shadow,
              (struct activation){tracee_top_of_stack(tracee) - 1, sp, ip, .is_indirect = true});
    } else if (last->kind == INSTRUCTION_CALL) {
        // A call of the next instruction is how 32-bit code learns where it is.
        if (ip == next && tracee->sample.arch == UNSPOOL_ARCH_X86)
            return;
        follow_moved_return_address(shadow, tracee);
        end_activations(shadow, tracee, tracee->last_sp);
        begin(shadow, (struct activation){
                          next - 1, sp, ip, .is_indirect = !has_fixed_target(shadow, tracee),
                          .is_in_transit = code_at(shadow, tracee, ip).kind == CODE_STUB});
    } else if (last->kind == INSTRUCTION_OTHER) {
        if (ip != next && ip != last->address)
            end_activations(shadow, tracee, sp);
    } else if (ip != next || !last->is_conditional) {
        end_activations(shadow, tracee, sp);
        if (shadow->activations.count && vec_last(&shadow->activations).slot == sp)
            follow_branch(shadow, tracee, &vec_last(&shadow->activations));
    }
}

void shadow_clear(struct shadow *shadow)
{
    vec_free(&shadow->activations);
    vec_free(&shadow->tail_calls);
}
