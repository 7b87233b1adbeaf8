// SPDX-License-Identifier: LGPL-3.0-or-later
#include "hidden_frames.h"

#include "calls.h"

// What a word may be the return address of. These are bits.
enum caller {
    CALLER_NONE,
    CALLER_DESCRIBED = 1, // a file's code that has a rule
    CALLER_OTHER = 2,     // generated code, or a file's that may be a part of its runtime
    CALLER_ANY = CALLER_DESCRIBED | CALLER_OTHER,
};

struct search {
    const struct cache *cache;
    const struct frame_state *frame;
    bool has_module;
    enum caller anywhere, above_saved_fp; // what counts in which words
};

bool is_in_code(const struct cache *cache, struct pc pc)
{
    struct unspool_mapping mapping;
    return cache->space->find(cache->space->context, pc_lookup_address(pc), &mapping);
}

bool has_cfi(const struct cache *cache, struct pc pc)
{
    const struct rule *rule = &cache_rule(cache, cache_lookup(cache, pc))->rule;
    return rule->kind == RULE_CALL && rule->method == UNSPOOL_METHOD_CFI;
}

bool can_call_generated_code(const struct cache *cache, struct pc caller)
{
    const uint64_t in_no_file = 0; // one address stands for all, so the answer stays cached
    return cache_is_possible_call(cache, in_no_file, caller);
}

static bool is_caller(const struct search *search, uint64_t word, enum caller wanted)
{
    const struct cache *cache = search->cache;
    struct pc pc = {word & cache->arch->code_address_mask, false};
    if (!wanted || !is_in_code(cache, pc))
        return false;
    struct cache_entry *entry = cache_lookup(cache, pc);
    if (!entry->facts.has_module)
        return wanted & CALLER_OTHER;
    const struct rule *rule = &cache_rule(cache, entry)->rule;
    bool is_described =
        rule->kind == RULE_CALL && (search->has_module || rule->method == UNSPOOL_METHOD_CFI);
    return wanted & (is_described ? CALLER_DESCRIBED : CALLER_OTHER) &&
           entry->facts.verdict == VERDICT_RETURN_ADDRESS &&
           (search->has_module || can_call_generated_code(cache, pc));
}

// Where the stack pointer is not known, its register holds the end of the last frame record.
static bool search_stack(const struct search *search, uint64_t words)
{
    const struct frame_state *frame = search->frame;
    const struct arch *arch = frame->arch;
    uint64_t fp = frame->registers[arch->fp], word, below = 0;
    for (uint64_t address = frame->registers[arch->sp]; address < fp && words--;
         address += arch->word_size) {
        if (frame_read_word(frame, address, &word) != STOP_NONE)
            break;
        if (is_caller(search, word, search->anywhere | (below == fp ? search->above_saved_fp : 0)))
            return true;
        below = word;
    }
    return false;
}

// Code that takes its return address off the stack to rebuild that keeps its caller's stack
// pointer.
static bool holds_stack_pointer(const struct frame_state *frame)
{
    const struct arch *arch = frame->arch;
    uint64_t sp = frame->registers[arch->sp], fp = frame->registers[arch->fp];
    uint32_t others = frame->known & ~(1U << arch->sp | 1U << arch->fp);
    for (; others; others &= others - 1)
        if (frame->registers[__builtin_ctz(others)] - sp <= fp - sp)
            return true;
    return false;
}

// The address by which a function was entered can stay in a register for as long as it runs.
static bool search_registers(const struct search *search, uint32_t registers, bool has_entries)
{
    const unsigned entry_alignment = 32;
    const struct frame_state *frame = search->frame;
    for (registers &= frame->known; registers; registers &= registers - 1) {
        uint64_t value = frame->registers[__builtin_ctz(registers)];
        if (has_entries && value % entry_alignment == 0 && !holds_stack_pointer(frame))
            continue;
        if (is_caller(search, value, CALLER_ANY))
            return true;
    }
    return false;
}

// Where the return address is while a function has nothing on the stack but its frame record.
static bool search_top(struct search search)
{
    search.anywhere = CALLER_ANY;
    if (!search.frame->arch->link_register_bit && search_stack(&search, 1))
        return true;
    search.anywhere = CALLER_NONE;
    search.above_saved_fp = CALLER_ANY;
    return search_stack(&search, 2);
}

// For a sample that may lie outside its function's frame. Widens the search that follows, if the
// return address can be anywhere.
static bool search_edge(struct search *search, enum frame_side side)
{
    const struct frame_state *frame = search->frame;
    const struct arch *arch = frame->arch;
    enum unspool_frame_layout layout = frame->generated_frames;
    // A runtime's own routines may use the frame of their caller, and have none themselves.
    if (side == SIDE_WITHIN)
        return search->has_module && search_top(*search);
    bool knows_habits = layout_is_known(layout) && !search->has_module;
    bool starts_with_record = knows_habits && layout == UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER;
    if (side == SIDE_STEADY && knows_habits) {
        bool is_aligned = frame->registers[arch->sp] / arch->word_size % 2 == 0;
        return (starts_with_record || !is_aligned) && search_top(*search);
    }
    if (!starts_with_record)
        search->anywhere = CALLER_ANY;
    uint32_t registers =
        arch->link_register_bit | (knows_habits ? arch->return_address_registers : 0);
    bool has_entries = knows_habits && !starts_with_record && !arch->link_register_bit;
    return search_top(*search) ||
           search_registers(search, registers ? registers : UINT32_MAX, has_entries);
}

bool frame_may_hide_callers(const struct cache *cache, const struct frame_state *frame,
                            bool has_module, enum frame_side side)
{
    struct search search = {cache, frame, has_module,
                            .anywhere = has_module ? CALLER_DESCRIBED : CALLER_NONE};
    if (frame->generated_frames == UNSPOOL_LAYOUT_SAVES_FRAME_POINTER)
        search.above_saved_fp = CALLER_ANY;
    else if (!layout_is_known(frame->generated_frames))
        search.anywhere = CALLER_ANY;
    if (frame->pc.is_interrupted && search_edge(&search, side))
        return true;
    return (search.anywhere || search.above_saved_fp) && search_stack(&search, UINT64_MAX);
}

bool frame_hides_compiled_caller(const struct cache *cache, const struct frame_state *frame)
{
    return search_stack(&(struct search){cache, frame, .anywhere = CALLER_DESCRIBED}, UINT64_MAX);
}
