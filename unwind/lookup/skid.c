// SPDX-License-Identifier: LGPL-3.0-or-later
#include "skid.h"

#include "unwind/tables/tables.h"

enum {
    MAX_RUN_LENGTH = 512
};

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

static bool runs_to(const struct unspool_module *module, uint64_t from, uint64_t to,
                    unsigned max_instructions)
{
    const struct code *code = module_code(module, from);
    struct frontier frontier = {0};
    frontier_add(&frontier, from);
    for (size_t next = 0, steps = 0; next < frontier.count && steps <= max_instructions; steps++) {
        for (size_t level_end = frontier.count; next < level_end; next++) {
            struct flow flow;
            if (frontier.addresses[next] == to)
                return true;
            if (!arch_decode_flow(module->arch, code, frontier.addresses[next], &flow) ||
                flow.is_call)
                continue;
            if (flow.falls_through)
                frontier_add(&frontier, flow.next);
            if (flow.has_target)
                frontier_add(&frontier, flow.target);
        }
    }
    return false;
}

// In a function that calls itself, the event may belong to any of several activations.
static bool may_be_two_activations(struct unspool_module *module, uint64_t event, uint64_t address)
{
    uint64_t start, end;
    return tables_find_function(module, event, &start, &end) &&
           (address < start || address >= end ||
            arch_may_call_itself(module->arch, module_code(module, start), start, end));
}

bool module_skids_to(struct unspool_module *module, uint64_t event, struct pc pc,
                     unsigned max_instructions)
{
    const struct arch *arch = module->arch;
    if (!arch->decode_flow || may_be_two_activations(module, event, pc_lookup_address(pc)))
        return false;
    if (pc.is_interrupted)
        return runs_to(module, event, pc.value, max_instructions);
    for (unsigned length = arch->shortest_call; length <= arch->longest_call; length++)
        if (runs_to(module, event, pc.value - length, max_instructions))
            return true;
    return false;
}
