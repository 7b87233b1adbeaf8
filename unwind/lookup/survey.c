// SPDX-License-Identifier: LGPL-3.0-or-later
#include "survey.h"

#include "unwind/module/function_table.h"
#include "unwind/tables/tables.h"

#include <stdlib.h>

enum {
    MAX_SEGMENTS = 16 // of code; a damaged file may list the same bytes thousands of times
};

static uint64_t lower(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static bool is_undescribed(const struct survey *survey, uint64_t address)
{
    return code_contains(&survey->window, address) &&
           survey->marks[address - survey->window.address] & MARK_UNDESCRIBED;
}

static void mark(struct survey *survey, uint64_t address, enum mark marks)
{
    if (address - survey->window.address <= survey->size)
        survey->marks[address - survey->window.address] |= marks;
}

static void mark_undescribed(struct survey *survey, struct unspool_module *module,
                             const struct region *section)
{
    const struct code part =
        code_between(&survey->window, section->address, section->address + section->size);
    mark(survey, section->address, MARK_FIRST);
    for (uint64_t at = part.address, start, end; code_contains(&part, at);) {
        struct function_range symbol = module_find_symbol(module, at);
        if (tables_find_function(module, at, &start, &end) && end > at) {
            at = end;
        } else if (at - symbol.start < symbol.size && symbol.start + symbol.size > at) {
            at = symbol.start + symbol.size;
        } else {
            if (symbol.start == at)
                mark(survey, at, MARK_ENTRY);
            end = lower(tables_next_function(module, at), module_next_symbol(module, at));
            do
                mark(survey, at++, MARK_UNDESCRIBED);
            while (at < end && code_contains(&part, at));
        }
    }
}

// No instruction that makes an edge is shorter than two bytes, so only overlapping ones fill this.
static size_t edge_capacity(const struct survey *survey)
{
    return survey->size / 2 + 1;
}

static void add_edge(struct survey *survey, uint64_t from, uint64_t to, enum edge_kind kind)
{
    uint64_t base = survey->window.address;
    if (is_undescribed(survey, to) && survey->edge_count < edge_capacity(survey))
        survey->edges[survey->edge_count++] = (struct edge){from - base, to - base, kind};
}

static bool may_tell_more(void *context, uint64_t to)
{
    const struct survey *survey = context;
    return (survey->marks[to - survey->window.address] & (MARK_UNDESCRIBED | MARK_ENTRY)) ==
           MARK_UNDESCRIBED;
}

static void note_xref(void *context, struct xref xref)
{
    struct survey *survey = context;
    if (!is_undescribed(survey, xref.from))
        mark(survey, xref.to, xref.kind == XREF_JUMP ? MARK_JUMPED_TO : MARK_ENTRY);
    else if (xref.kind == XREF_CALL)
        mark(survey, xref.to, MARK_CALLED);
    else if (xref.kind == XREF_ADDRESS)
        add_edge(survey, xref.from, xref.to, EDGE_ADDRESS);
}

static void find_xrefs(struct survey *survey, const struct unspool_module *module, uint64_t reach)
{
    struct xref_search search = {
        .from_start = survey->window.address - lower(survey->window.address, reach),
        .from_end = survey->window.address + reach,
        .kinds = 1U << XREF_CALL | 1U << XREF_JUMP | 1U << XREF_ADDRESS,
        .has_absolute_addresses = module->has_absolute_addresses,
        .global_offset_table = module->got,
        .to_start = survey->window.address,
        .to_end = survey->window.address + survey->size,
        .is_wanted = may_tell_more,
        .visit = note_xref,
        .context = survey,
    };
    for (size_t i = 0; i < lower(module->segment_count, MAX_SEGMENTS); i++)
        arch_find_xrefs(module->arch, &module->segments[i].code, &search);
}

// A relocation's addend is an aligned word like any other.
static void find_pointers(struct survey *survey, const struct layout_part *part)
{
    struct cursor words = cursor_over(part->bytes.bytes, part->bytes.size);
    while (cursor_left(&words))
        mark(survey, survey->window.word_size == 8 ? cursor_u64(&words) : cursor_u32(&words),
             part->content == CONTENT_SLOTS ? MARK_ENTRY : MARK_LISTED);
}

// Data among the code puts the sweep out of step. The next known start puts it right.
static uint32_t next_offset(const struct survey *survey, uint32_t offset, uint64_t length,
                            bool is_reached)
{
    uint16_t starts = MARK_FIRST | (is_reached ? 0 : MARK_CALLED | MARK_ENTRY);
    uint32_t next = offset + 1;
    while (next - offset < length && survey->marks[next] & MARK_UNDESCRIBED &&
           !(survey->marks[next] & starts))
        next++;
    return next;
}

static void note_jump(struct survey *survey, uint64_t address, const struct flow *flow)
{
    mark(survey, address, flow->has_target ? MARK_BRANCH : MARK_INDIRECT_JUMP);
    if (flow->has_target)
        add_edge(survey, address, flow->target, flow->falls_through ? EDGE_BRANCH : EDGE_JUMP);
}

static void sweep(struct survey *survey, const struct arch *arch)
{
    const uint16_t references = MARK_CALLED | MARK_ENTRY | MARK_JUMPED_TO;
    uint16_t before = MARK_FIRST; // what came before the next instruction
    bool is_reached = false;      // it follows on from a known start
    for (uint32_t offset = 0; offset < survey->size;) {
        uint16_t *marks = &survey->marks[offset];
        uint64_t address = survey->window.address + offset;
        struct flow flow = {.next = address + 1};
        if (!(*marks & MARK_UNDESCRIBED) ||
            !arch_decode_flow(arch, &survey->window, address, &flow)) {
            *marks |= MARK_OUTSIDE;
            before = *marks & MARK_UNDESCRIBED ? before | MARK_AFTER_END : MARK_FIRST;
            is_reached = false;
            offset++;
            continue;
        }
        before |= *marks & MARK_FIRST;
        is_reached |= *marks & references;
        bool is_padding = flow.is_padding && !(*marks & references);
        if (is_padding && before & (MARK_FIRST | MARK_AFTER_END)) {
            *marks |= MARK_OUTSIDE;
        } else if (is_padding && before & MARK_AFTER_CALL) {
            before |= MARK_AFTER_PADDING;
        } else {
            *marks |= MARK_INSTRUCTION | before;
            if (flow.is_jump)
                note_jump(survey, address, &flow);
            before = !flow.falls_through ? MARK_AFTER_END : flow.is_call ? MARK_AFTER_CALL : 0;
        }
        is_reached &= flow.falls_through && !flow.is_call;
        uint32_t next = next_offset(survey, offset, flow.next - address, is_reached);
        if (next - offset != flow.next - address)
            before |= MARK_AFTER_END;
        offset = next;
    }
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return (a->to > b->to) - (a->to < b->to) ?: (a->from > b->from) - (a->from < b->from);
}

bool survey_take(struct survey *survey, struct unspool_module *module, const struct layout *layout,
                 const struct code *window, uint64_t reach)
{
    *survey = (struct survey){*window, .size = cursor_left(&window->bytes)};
    survey->marks = calloc(survey->size + 1, sizeof *survey->marks);
    survey->edges = reallocarray(NULL, edge_capacity(survey), sizeof *survey->edges);
    if (!survey->marks || !survey->edges)
        return false;
    for (const struct layout_part *part = layout->parts; part < layout->parts + layout->count;
         part++) {
        if (part->content == CONTENT_CODE)
            mark_undescribed(survey, module, &part->bytes);
        else if (part->bytes.size <= reach)
            find_pointers(survey, part);
    }
    mark(survey, module->entry, module->entry ? MARK_ENTRY : 0);
    find_xrefs(survey, module, reach);
    sweep(survey, module->arch);
    qsort(survey->edges, survey->edge_count, sizeof *survey->edges, compare_edges);
    return true;
}

void survey_clear(struct survey *survey)
{
    free(survey->marks);
    free(survey->edges);
}
