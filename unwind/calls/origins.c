// SPDX-License-Identifier: LGPL-3.0-or-later
#include "origins.h"

#include "references.h"
#include "unwind/tables/tables.h"

enum {
    LONGEST_PADDING = 64,
    MAX_TAKEN_BLOCKS = 64, // of one function; each takes a pass over its CFI
};

struct search {
    struct unspool_module *module;
    const struct references *references;
    struct memo *exits;
    struct origins *origins;
    struct routine target; // with the padding before it
    bool is_in_doubt, has_jump;
};

bool origins_include(const struct origins *origins, uint64_t address)
{
    for (uint64_t i = 0; i < origins->count; i++)
        if (routine_contains(origins->items[i].routine, address))
            return true;
    return false;
}

// The cases of a switch have their addresses taken too, but no call enters where a frame is.
static enum pointer_entry find_entry(const struct search *search, struct routine routine)
{
    if (routine.end - routine.start > LARGEST_FUNCTION)
        return ENTRY_ANYWHERE;
    enum pointer_entry entry = ENTRY_NONE;
    struct routine rest = routine;
    for (unsigned count = 0;
         (rest.start = references_next_taken(search->references, rest)) < rest.end; rest.start++) {
        if (rest.start == routine.start)
            entry = module_routine_is_callable(search->module, routine.start) ? ENTRY_AT_START
                                                                              : ENTRY_ANYWHERE;
        else if (++count > MAX_TAKEN_BLOCKS || !module_has_frame_at(search->module, rest.start))
            return ENTRY_ANYWHERE;
    }
    return entry;
}

static void add_if_it_leads_here(struct search *search, struct routine source)
{
    struct origins *origins = search->origins;
    struct exits exits;
    module_find_exits(search->module, search->exits, source, &exits);
    bool leads_here = false;
    for (const struct exit *exit = exits.items; exit < exits.items + exits.count; exit++) {
        if (exit->kind != BRANCH_JUMP) {
            leads_here |= !exit->is_call; // it could not be read
        } else if (routine_contains(search->target, exit->to)) {
            leads_here = search->has_jump = true;
            search->is_in_doubt |= exit->is_call && !origins_include(origins, exit->to);
        }
    }
    if (!leads_here || origins_include(origins, source.start))
        return;
    if (origins->count == MAX_ORIGINS)
        search->is_in_doubt = true;
    else
        origins->items[origins->count++].routine = source;
}

static void check_jump(void *context, struct xref jump)
{
    struct search *search = context;
    struct routine source;
    if (search->is_in_doubt || routine_contains(search->target, jump.from))
        return;
    if (tables_find_function(search->module, jump.from, &source.start, &source.end))
        add_if_it_leads_here(search, source);
    else
        search->is_in_doubt = true;
}

// False unless only padding parts the routine from one that the tables describe.
static bool find_previous(struct unspool_module *module, uint64_t start, struct routine *previous)
{
    for (uint64_t distance = 1;
         !tables_find_function(module, start - distance, &previous->start, &previous->end);)
        if (++distance > LONGEST_PADDING)
            return false;
    struct flow flow = {.next = previous->end};
    while (flow.next < start)
        if (!arch_decode_flow(module->arch, module_code(module, start), flow.next, &flow) ||
            !flow.is_padding)
            return false;
    return flow.next == start;
}

// With split stacks, a function calls __morestack before it has a frame, and that calls the rest of
// the function by way of the return address.
static void check_call(void *context, struct branch call)
{
    struct search *search = context;
    struct unspool_module *module = search->module;
    struct flow next;
    search->is_in_doubt |=
        call.kind == BRANCH_CALL && routine_contains(search->target, call.end) &&
        arch_decode_flow(module->arch, module_code(module, call.end), call.end, &next) &&
        !next.falls_through && !next.is_jump && !module_has_frame_at(module, call.from);
}

// False if the routine may have other ways in.
static bool add_sources(struct search *search, struct routine routine)
{
    struct unspool_module *module = search->module;
    struct routine previous;
    if (!tables_find_function(module, routine.start, &previous.start, &previous.end) ||
        !find_previous(module, routine.start, &previous))
        return false;
    uint64_t count = search->origins->count;
    search->target = (struct routine){previous.end, routine.end};
    search->is_in_doubt = search->has_jump = false;
    module_find_jumps_into(module, search->references, search->target, check_jump, search);
    // A cold part can also be reached by a switch or an exception, but only from the function whose
    // frame it has. A jump shows which that is.
    search->is_in_doubt |= !search->has_jump && !module_routine_is_callable(module, routine.start);
    add_if_it_leads_here(search, previous);
    const struct branch_scan scan = {routine.start, routine.end, module->got, check_call, search};
    if (!search->is_in_doubt && search->origins->count > 1 &&
        !arch_scan(module->arch, module_code(module, routine.start), &scan))
        search->is_in_doubt = true;
    if (search->is_in_doubt)
        search->origins->count = count;
    return !search->is_in_doubt;
}

static void read_origins(struct search *search, struct routine routine)
{
    struct origins *origins = search->origins;
    origins->count = 0;
    if (!search->module->arch->find_mentions ||
        module_has_pointer_to(search->module, routine.start))
        return;
    search->references = module_references(search->module);
    if (!search->references)
        return;
    origins->items[origins->count++].routine = routine;
    for (struct origin *each = origins->items; each < origins->items + origins->count; each++) {
        each->entry = find_entry(search, each->routine);
        if (each->entry == ENTRY_NONE && !add_sources(search, each->routine))
            each->entry = ENTRY_ANYWHERE;
    }
    if (origins->count == 1)
        origins->count = 0;
}

static size_t size_of(const struct origins *origins)
{
    return offsetof(struct origins, items) + origins->count * sizeof *origins->items;
}

void module_find_origins(struct unspool_module *module, struct code_memos *memos,
                         struct routine routine, struct origins *origins)
{
    const uint64_t *count = memo_find(&memos->origins, (uintptr_t)module, routine.start);
    if (count) {
        origins->count = *count;
        memcpy(origins, count, size_of(origins));
        return;
    }
    read_origins(&(struct search){module, .exits = &memos->exits, .origins = origins}, routine);
    memo_keep(&memos->origins, (uintptr_t)module, routine.start, origins, size_of(origins));
}
