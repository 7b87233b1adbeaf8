// SPDX-License-Identifier: LGPL-3.0-or-later
#include "partition.h"

#include "findings.h"
#include "unwind/bisect.h"

#include <stdlib.h>

enum {
    MAX_SUBROUTINES = 32, // between the blocks of one function
    MAX_EDGES_BACK = 4096,
    MAX_ANALYSES = 1024, // in one stretch
};

#define NEW_FUNCTION UINT32_MAX

// An unbroken part of a function, by offsets in the window. The function is known by the index of
// its first piece, and only that piece has the fields from `function_end` on.
struct piece {
    uint32_t start, end;
    uint32_t function;
    uint32_t function_end;
    bool is_subroutine; // nothing but nearby code calls it
    bool has_branch, has_indirect_jump;
};

struct division {
    struct unspool_module *module;
    const struct survey *survey;
    struct partition *partition;
    uint32_t next_start; // the next that is certain
    unsigned analyses;
};

// The edges that lead to one instruction.
struct arrivals {
    const struct edge *first, *end;
};

static uint64_t piece_start(const void *pieces, size_t index)
{
    return ((const struct piece *)pieces)[index].start;
}

static size_t pieces_up_to(const struct partition *partition, uint64_t offset)
{
    return count_up_to(partition->pieces, partition->count, piece_start, offset);
}

static uint32_t current_function(const struct division *division)
{
    return division->partition->pieces[division->partition->count - 1].function;
}

// Code that has not been divided yet counts as the current function's, up to the next sure start.
static uint32_t function_at(const struct division *division, uint32_t offset)
{
    size_t count = pieces_up_to(division->partition, offset);
    return count && offset < division->next_start ? division->partition->pieces[count - 1].function
                                                  : NEW_FUNCTION;
}

// From a part of the function that lies before the instruction.
static bool has_edge(const struct division *division, struct arrivals arrivals, enum edge_kind kind,
                     uint32_t function)
{
    for (const struct edge *edge = arrivals.first; edge < arrivals.end; edge++)
        if (edge->kind == kind && edge->from < edge->to &&
            function_at(division, edge->from) == function)
            return true;
    return false;
}

static bool has_any_edge(struct arrivals arrivals, enum edge_kind kind)
{
    for (const struct edge *edge = arrivals.first; edge < arrivals.end; edge++)
        if (edge->kind == kind)
            return true;
    return false;
}

// Whether nothing leads to the instruction but the loops that begin with it.
static bool is_only_loop_head(const struct division *division, struct arrivals arrivals)
{
    for (const struct edge *edge = arrivals.first; edge < arrivals.end; edge++)
        if (edge->kind != EDGE_BRANCH || edge->from < edge->to ||
            edge->from >= division->next_start)
            return false;
    return true;
}

static bool has_foreign_edge(const struct division *division, struct arrivals arrivals,
                             enum edge_kind kind)
{
    for (const struct edge *edge = arrivals.first; edge < arrivals.end; edge++)
        if (edge->kind == kind && function_at(division, edge->from) != current_function(division))
            return true;
    return false;
}

static bool may_lead_to_function(const struct survey *survey, const struct edge *edge)
{
    return edge->kind == EDGE_ADDRESS ||
           (edge->kind == EDGE_JUMP &&
            survey->marks[edge->to] & (MARK_AFTER_END | MARK_AFTER_CALL));
}

// Whether the current function jumps past `offset`, or the code from there on jumps back into it.
static bool is_bridged(const struct division *division, struct arrivals arrivals, uint32_t offset)
{
    const struct edge *all = division->survey->edges, *end = all + division->survey->edge_count;
    uint32_t function = current_function(division);
    uint32_t start = division->partition->pieces[function].start;
    for (const struct edge *edge = arrivals.first;
         edge < end && edge->to < division->next_start && edge - arrivals.first < MAX_EDGES_BACK;
         edge++)
        if (edge->from < offset && !may_lead_to_function(division->survey, edge) &&
            function_at(division, edge->from) == function)
            return true;
    for (const struct edge *edge = arrivals.first;
         edge > all && edge[-1].to > start && arrivals.first - edge < MAX_EDGES_BACK; edge--)
        if (edge[-1].kind != EDGE_ADDRESS && edge[-1].from >= offset &&
            edge[-1].from < division->next_start && function_at(division, edge[-1].to) == function)
            return true;
    return false;
}

// No function begins with a frame in place.
static bool is_within_frame(struct division *division, uint32_t offset)
{
    const struct arch *arch = division->module->arch;
    struct rule rule;
    if (division->analyses++ >= MAX_ANALYSES)
        return false;
    module_run_analysis(division->module, (struct pc){division->partition->base + offset, true},
                        NULL, &rule);
    return rule.kind == RULE_CALL &&
           (rule.cfa.base != arch->sp ||
            rule.cfa.offset > (arch->link_register_bit ? 0 : arch->word_size));
}

// The current function, or one before it from which only subroutines part it. The block at `offset`
// is the target of one of its branches, or, if nothing leads to the block, of its indirect jump.
static uint32_t find_host(const struct division *division, struct arrivals arrivals,
                          bool is_unreferenced)
{
    const struct partition *partition = division->partition;
    for (size_t i = partition->count; i-- > 0 && partition->count - i <= MAX_SUBROUTINES;) {
        uint32_t function = partition->pieces[i].function;
        if (is_unreferenced ? partition->pieces[function].has_indirect_jump
                            : has_edge(division, arrivals, EDGE_BRANCH, function))
            return function;
        if (!partition->pieces[function].is_subroutine)
            break;
    }
    return NEW_FUNCTION;
}

// For an instruction that the one before it does not run into.
static uint32_t choose_after_end(struct division *division, struct arrivals arrivals,
                                 uint32_t offset)
{
    uint16_t marks = division->survey->marks[offset];
    uint32_t current = current_function(division);
    bool has_switch = division->partition->pieces[current].has_indirect_jump;
    uint32_t host = find_host(division, arrivals, false);
    if (host != NEW_FUNCTION)
        return host;
    bool is_listed = marks & MARK_LISTED, is_taken = has_any_edge(arrivals, EDGE_ADDRESS);
    if (!is_listed && !(marks & MARK_JUMPED_TO) && is_only_loop_head(division, arrivals))
        return is_bridged(division, arrivals, offset) ? current
                                                      : find_host(division, arrivals, true);
    // An address leads to a block of this function only by way of an indirect jump.
    bool may_be_block = has_edge(division, arrivals, EDGE_JUMP, current) ||
                        (is_listed || is_taken ? has_switch : true);
    if (!may_be_block)
        return NEW_FUNCTION;
    bool is_taken_by_others = is_taken && !has_edge(division, arrivals, EDGE_ADDRESS, current);
    return (!is_taken_by_others && is_bridged(division, arrivals, offset)) ||
                   is_within_frame(division, offset)
               ? current
               : NEW_FUNCTION;
}

// The function of the instruction at `offset`.
static uint32_t choose_function(struct division *division, struct arrivals arrivals,
                                uint32_t offset)
{
    uint16_t marks = division->survey->marks[offset];
    if (marks & (MARK_FIRST | MARK_CALLED | MARK_ENTRY))
        return NEW_FUNCTION;
    if (marks & MARK_AFTER_END)
        return choose_after_end(division, arrivals, offset);
    // A function can run into another in two ways: its last call never returns, or it is a stub
    // that sets an argument for code that other stubs jump to.
    uint32_t current = current_function(division);
    const struct piece *function = &division->partition->pieces[current];
    bool is_entered =
        marks & (MARK_JUMPED_TO | MARK_LISTED) || has_foreign_edge(division, arrivals, EDGE_JUMP);
    if (marks & MARK_AFTER_CALL)
        is_entered |= marks & MARK_AFTER_PADDING || has_any_edge(arrivals, EDGE_ADDRESS) ||
                      has_any_edge(arrivals, EDGE_JUMP);
    else
        is_entered &= !function->has_branch && !function->has_indirect_jump;
    is_entered |= has_foreign_edge(division, arrivals, EDGE_ADDRESS);
    return is_entered && !is_bridged(division, arrivals, offset) &&
                   !is_within_frame(division, offset)
               ? NEW_FUNCTION
               : current;
}

static uint32_t find_next_start(const struct survey *survey, uint32_t offset)
{
    for (offset++; offset < survey->size; offset++) {
        uint16_t marks = survey->marks[offset];
        if (marks & MARK_INSTRUCTION && marks & (MARK_FIRST | MARK_CALLED | MARK_ENTRY))
            break;
    }
    return offset;
}

static bool begin_piece(struct partition *partition, uint32_t offset, uint32_t function,
                        uint16_t marks)
{
    size_t count = partition->count;
    if (!(count & (count - 1))) {
        struct piece *pieces = reallocarray(partition->pieces, 2 * count + 1, sizeof *pieces);
        if (!pieces)
            return false;
        partition->pieces = pieces;
    }
    partition->pieces[partition->count++] = (struct piece){
        .start = offset,
        .function = function == NEW_FUNCTION ? count : function,
        .is_subroutine = (marks & (MARK_CALLED | MARK_ENTRY | MARK_LISTED)) == MARK_CALLED,
    };
    return true;
}

static bool add_instruction(struct division *division, struct arrivals arrivals, uint32_t offset)
{
    const struct survey *survey = division->survey;
    struct partition *partition = division->partition;
    uint16_t marks = survey->marks[offset];
    if (offset >= division->next_start)
        division->next_start = find_next_start(survey, offset);
    uint32_t index = partition->count ? choose_function(division, arrivals, offset) : NEW_FUNCTION;
    if ((index == NEW_FUNCTION || index != current_function(division)) &&
        !begin_piece(partition, offset, index, marks))
        return false;

    uint32_t end = offset + 1;
    while (end < survey->size && !(survey->marks[end] & (MARK_INSTRUCTION | MARK_OUTSIDE)))
        end++;
    struct piece *function = &partition->pieces[current_function(division)];
    function->function_end = partition->pieces[partition->count - 1].end = end;
    function->has_branch |= marks & MARK_BRANCH;
    function->has_indirect_jump |= marks & MARK_INDIRECT_JUMP;
    return true;
}

// A function begins there for certain, and it is no subroutine between the blocks of another.
static bool begins_stretch(uint16_t marks)
{
    return marks & MARK_INSTRUCTION &&
           (marks & (MARK_FIRST | MARK_ENTRY) || (marks & MARK_CALLED && marks & MARK_LISTED));
}

struct partition partition_around(struct unspool_module *module, const struct survey *survey,
                                  uint64_t address)
{
    uint64_t base = survey->window.address;
    uint32_t start = address - base, end = start + 1;
    while (start && !begins_stretch(survey->marks[start]))
        start--;
    while (end < survey->size && !begins_stretch(survey->marks[end]))
        end++;
    struct partition partition = {base + start, base + end, .base = base};
    struct division division = {module, survey, .partition = &partition};
    const struct edge *edge = survey->edges, *last = edge + survey->edge_count;
    while (edge < last && edge->to < start)
        edge++;
    for (uint32_t offset = start; offset < end; offset++) {
        struct arrivals arrivals = {.first = edge};
        while (edge < last && edge->to == offset)
            edge++;
        arrivals.end = edge;
        if (survey->marks[offset] & MARK_INSTRUCTION &&
            !add_instruction(&division, arrivals, offset)) {
            partition.count = 0;
            break;
        }
    }
    return partition;
}

void partition_clear(struct partition *partition)
{
    free(partition->pieces);
}

bool partition_find(const struct partition *partition, uint64_t address, uint64_t *start,
                    uint64_t *end)
{
    size_t count = pieces_up_to(partition, address - partition->base);
    if (!count || address - partition->base >= partition->pieces[count - 1].end)
        return false;
    const struct piece *function = &partition->pieces[partition->pieces[count - 1].function];
    *start = partition->base + function->start;
    *end = partition->base + function->function_end;
    return true;
}
