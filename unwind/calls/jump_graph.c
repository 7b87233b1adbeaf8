// SPDX-License-Identifier: LGPL-3.0-or-later
#include "jump_graph.h"

#include "unwind/calls/origins.h"
#include "unwind/calls/variants.h"
#include "unwind/module/linkage.h"

enum {
    MAX_STUBS = 4,    // in a row
    MAX_VERSIONS = 4, // of one function in one file
};

struct builder {
    struct jump_graph *graph;
    const struct call_query *query;
    struct code_memos *memos;
    struct routine goal; // empty if nothing is known of it
    bool goal_is_callable;
    bool goal_has_jump; // some function has a direct jump to it
    unsigned expanding; // the node whose successors are being added
    bool has_origins, has_pointer;
    struct origins origins; // of the goal
};

// The goal stands in for a node that there is no room for, as it does for all that is unknown.
static unsigned find_node(struct builder *builder, struct jump_node node)
{
    struct jump_graph *graph = builder->graph;
    for (unsigned i = CALL_NODE + 1; i < graph->node_count; i++) {
        struct jump_node *known = &graph->nodes[i];
        if (known->file.module == node.file.module && known->routine.start == node.routine.start &&
            known->kind == node.kind) {
            known->is_entered_at_start &= node.is_entered_at_start;
            return i;
        }
    }
    if (graph->node_count == MAX_NODES)
        return GOAL_NODE;
    graph->nodes[graph->node_count] = node;
    return graph->node_count++;
}

static bool is_goal(const struct builder *builder, struct loaded_module file, uint64_t address)
{
    return file.module == builder->query->callee.module && routine_contains(builder->goal, address);
}

// Where an unknown pointer leads, or any function that is not among the goal's origins.
static unsigned pointer_node(struct builder *builder)
{
    const struct call_query *query = builder->query;
    if (!builder->has_origins && builder->goal.end && builder->goal_is_callable)
        module_find_origins(query->callee.module, builder->memos, builder->goal, &builder->origins);
    builder->has_origins = true;
    if (!builder->origins.count)
        return GOAL_NODE;
    builder->has_pointer = true;
    builder->graph->depends_on_process |=
        query->caller.module != query->callee.module || query->caller.bias != query->callee.bias;
    return find_node(builder, (struct jump_node){.kind = NODE_POINTER});
}

// The node to which a branch of this kind leads.
static unsigned destination(struct builder *builder, struct loaded_module file,
                            enum branch_kind kind, uint64_t to)
{
    for (int i = 0; kind == BRANCH_JUMP && !is_goal(builder, file, to) && i < MAX_STUBS; i++) {
        struct branch stub = module_stub_at(file.module, to);
        struct routine routine;
        if (!stub.kind) {
            if (!module_find_routine(file.module, to, &routine))
                break;
            return find_node(builder,
                             (struct jump_node){NODE_FUNCTION, file, routine,
                                                .is_entered_at_start = to == routine.start});
        }
        kind = stub.kind;
        to = stub.to;
    }
    if (kind == BRANCH_JUMP && is_goal(builder, file, to))
        builder->graph->naming_goal |= node_bit(builder->expanding);
    if (kind != BRANCH_SLOT)
        return kind == BRANCH_JUMP ? GOAL_NODE : pointer_node(builder);
    return find_node(builder, (struct jump_node){NODE_SLOT, file, .routine.start = to});
}

static void add_continuation(struct jump_graph *graph, unsigned from, unsigned to)
{
    graph->nodes[from].successors |= node_bit(to);
    graph->nodes[from].continuations |= node_bit(to);
}

static void add_tail_call(struct jump_graph *graph, unsigned from, unsigned to, uint64_t site)
{
    if (graph->call_count == MAX_CALL_EDGES) {
        add_continuation(graph, from, GOAL_NODE);
        return;
    }
    graph->nodes[from].successors |= node_bit(to);
    graph->calls[graph->call_count++] = (struct tail_call){from, to, site};
}

// Where a pointer can be taken in its place, no function beyond an exit is on every way, unless it
// is among the goal's origins.
static unsigned follow_exit(struct builder *builder, struct loaded_module file,
                            const struct exit *exit, bool has_pointer)
{
    if (!exit->is_call)
        return exit->kind == BRANCH_JUMP ? destination(builder, file, exit->kind, exit->to)
                                         : GOAL_NODE;
    if (!has_pointer)
        return destination(builder, file, exit->kind, exit->to);
    unsigned pointer = pointer_node(builder);
    bool is_origin = exit->kind == BRANCH_JUMP && file.module == builder->query->callee.module &&
                     origins_include(&builder->origins, exit->to);
    return is_origin ? destination(builder, file, exit->kind, exit->to) : pointer;
}

static void expand_function(struct builder *builder, unsigned index)
{
    struct jump_graph *graph = builder->graph;
    const struct loaded_module file = graph->nodes[index].file;
    struct exits exits;
    module_find_exits(file.module, &builder->memos->exits, graph->nodes[index].routine, &exits);
    bool has_pointer = graph->nodes[CALL_NODE + 1].kind == NODE_POINTER;
    for (uint32_t i = 0; i < exits.count; i++)
        has_pointer |= exits.items[i].kind == BRANCH_INDIRECT;
    for (const struct exit *exit = exits.items; exit < exits.items + exits.count; exit++) {
        unsigned to = follow_exit(builder, file, exit, has_pointer);
        builder->goal_has_jump |= exit->kind == BRANCH_JUMP && is_goal(builder, file, exit->to);
        if (exit->is_call)
            add_tail_call(graph, index, to, exit->site + file.bias);
        else
            add_continuation(graph, index, to);
    }
}

static void expand_pointer(struct builder *builder, unsigned index)
{
    const struct origins *origins = &builder->origins;
    for (const struct origin *each = origins->items; each < origins->items + origins->count; each++)
        if (each->entry != ENTRY_NONE)
            add_continuation(
                builder->graph, index,
                find_node(builder, (struct jump_node){
                                       NODE_FUNCTION, builder->query->callee, each->routine,
                                       .is_entered_at_start = each->entry == ENTRY_AT_START}));
}

static bool continues_to_goal(const struct builder *builder, unsigned index)
{
    return builder->graph->nodes[index].continuations & node_bit(GOAL_NODE);
}

static void add_binding(struct builder *builder, unsigned index, struct loaded_module file,
                        struct binding binding)
{
    struct variants variants = {1, {binding.address}};
    if (binding.kind == BINDING_IFUNC)
        module_find_variants(file.module, builder->memos, binding.address, &variants);
    if (binding.kind == BINDING_UNKNOWN || !variants.count) {
        add_continuation(builder->graph, index, pointer_node(builder));
        return;
    }
    bool holds_goal = false;
    for (uint64_t i = 0; i < variants.count; i++)
        holds_goal |= is_goal(builder, file, variants.addresses[i]);
    if (holds_goal) {
        add_continuation(builder->graph, index, GOAL_NODE);
        builder->graph->naming_goal |= node_bit(index);
    }
    for (uint64_t i = 0; i < variants.count && !holds_goal; i++)
        add_continuation(builder->graph, index,
                         destination(builder, file, BRANCH_JUMP, variants.addresses[i]));
}

static void add_exports(struct builder *builder, unsigned index, struct loaded_module file,
                        struct import import)
{
    struct binding found[MAX_VERSIONS];
    size_t count = module_find_exports(file.module, import, found, MAX_VERSIONS);
    if (count > MAX_VERSIONS)
        add_continuation(builder->graph, index, GOAL_NODE);
    for (size_t i = 0; i < count && !continues_to_goal(builder, index); i++)
        add_binding(builder, index, file, found[i]);
}

// Which of several exporters the loader chose is not known, so each is a way.
static void add_import(struct builder *builder, unsigned index, struct import import)
{
    const struct call_query *query = builder->query;
    add_exports(builder, index, query->callee, import);
    if (continues_to_goal(builder, index))
        return;
    builder->graph->depends_on_process = true;
    struct loaded_module file;
    bool is_known = query->next_exporter;
    for (uint64_t position = 0;
         is_known && query->next_exporter(query->context, import.name, &position, &file);) {
        is_known = file.module;
        if (is_known && file.module != query->callee.module)
            add_exports(builder, index, file, import);
    }
    if (!is_known || !builder->graph->nodes[index].successors)
        add_continuation(builder->graph, index, GOAL_NODE);
}

static struct binding find_binding(struct memo *memo, struct unspool_module *module, uint64_t slot)
{
    const struct binding *known = memo_find(memo, (uintptr_t)module, slot);
    struct binding binding = known ? *known : module_slot_binding(module, slot);
    if (!known)
        memo_keep(memo, (uintptr_t)module, slot, &binding, sizeof binding);
    return binding;
}

static void expand_slot(struct builder *builder, unsigned index)
{
    const struct jump_node *node = &builder->graph->nodes[index];
    // Until it is bound, a slot leads through the PLT to the loader's resolver. And a file that
    // cannot be read may be the one that fills it.
    if (!builder->goal_is_callable || !builder->query->callee.module) {
        add_continuation(builder->graph, index, GOAL_NODE);
        return;
    }
    struct binding binding =
        find_binding(&builder->memos->slots, node->file.module, node->routine.start);
    if (binding.kind == BINDING_IMPORT)
        add_import(builder, index, binding.import);
    else
        add_binding(builder, index, node->file, binding);
}

// A cold part to which no jump leads is reached by a switch or by an exception, from a function
// that could be any in its file.
static void add_hidden_ways(struct builder *builder)
{
    struct jump_graph *graph = builder->graph;
    struct unspool_module *module = builder->query->callee.module;
    struct routine plt;
    if (builder->goal_is_callable || builder->goal_has_jump ||
        module_find_plt(module, builder->goal.start, &plt.start, &plt.end))
        return;
    for (unsigned index = CALL_NODE + 1; index < graph->node_count; index++)
        if (graph->nodes[index].kind == NODE_FUNCTION && graph->nodes[index].file.module == module)
            add_continuation(graph, index, GOAL_NODE);
}

bool jump_graph_build(struct jump_graph *graph, const struct call_query *query,
                      struct code_memos *memos)
{
    struct builder builder = {graph, query, memos, .goal_is_callable = true,
                              .expanding = CALL_NODE};
    struct unspool_module *callee = query->callee.module;
    if (callee && module_find_routine(callee, query->callee_address, &builder.goal))
        builder.goal_is_callable = module_routine_is_callable(callee, builder.goal.start);
    else
        builder.goal = (struct routine){0};
    graph->nodes[GOAL_NODE] = graph->nodes[CALL_NODE] = (struct jump_node){.kind = NODE_OTHER};
    graph->node_count = CALL_NODE + 1;
    graph->call_count = 0;
    graph->naming_goal = 0;
    graph->depends_on_process = false;

    const struct branch call = query->call;
    add_continuation(graph, CALL_NODE, destination(&builder, query->caller, call.kind, call.to));
    for (unsigned index = CALL_NODE + 1; index < graph->node_count; index++) {
        builder.expanding = index;
        if (graph->nodes[index].kind == NODE_FUNCTION)
            expand_function(&builder, index);
        else if (graph->nodes[index].kind == NODE_SLOT)
            expand_slot(&builder, index);
        else
            expand_pointer(&builder, index);
    }
    add_hidden_ways(&builder);
    return builder.goal_is_callable && !builder.has_pointer;
}
