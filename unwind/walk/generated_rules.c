// SPDX-License-Identifier: LGPL-3.0-or-later
// An analysis that has read the same pieces so far reads the same piece next. So the cache is a
// tree for each address: a vertex either names the piece whose id chooses the next vertex, or holds
// the result. Code that changes leads to other vertices, and nothing has to be taken out.
#include "generated_rules.h"

#include "generated_code.h"
#include "unwind/frame/step.h"
#include "unwind/tables/cfi/entry.h"

struct vertex {
    enum __attribute__((packed)) {
        VERTEX_ASKS,
        VERTEX_NO_RULE,
        VERTEX_RULE,
    } kind;
    uint8_t rule_kind, method;
    uint32_t changed; // the registers that have a location
    uint64_t asked;
    // Those of the CFA, the return address and the registers. Only the used ones are kept.
    struct location locations[2 + UNSPOOL_REGISTER_COUNT];
};

static uint64_t root_key(const struct frame_state *frame)
{
    return (uint64_t)frame->arch->id << 16 | (uint64_t)frame->generated_frames << 1 |
           frame->pc.is_interrupted;
}

static uint64_t child_key(uint64_t key, uint64_t id)
{
    key = (key * UINT64_C(0x9e3779b97f4a7c15) ^ id) * UINT64_C(0xd6e8feb86659fd93);
    return key ^ key >> 32;
}

static const struct vertex *find_result(const struct memo *memo, const struct frame_state *frame,
                                        bool *may_be_newer)
{
    uint64_t key = root_key(frame);
    for (unsigned depth = 0; depth <= GENERATED_MAX_PIECES; depth++) {
        const struct vertex *vertex = memo_find(memo, frame->pc.value, key);
        if (!vertex || vertex->kind != VERTEX_ASKS)
            return vertex;
        struct unspool_code piece = generated_piece_at(frame, vertex->asked);
        *may_be_newer |= piece.may_be_newer;
        key = child_key(key, piece.id);
    }
    return NULL;
}

static void keep_vertex(struct memo *memo, uint64_t address, uint64_t key,
                        const struct vertex *vertex, size_t location_count)
{
    if (!memo_find(memo, address, key))
        memo_keep(memo, address, key, vertex,
                  offsetof(struct vertex, locations) + location_count * sizeof *vertex->locations);
}

// `rule` is NULL if there is none.
static void keep_result(struct memo *memo, const struct generated_view *view,
                        const struct rule *rule)
{
    uint64_t address = view->frame->pc.value, key = root_key(view->frame);
    struct vertex vertex = {.kind = VERTEX_ASKS};
    for (unsigned i = 0; i < view->count; i++) {
        if (!view->pieces[i].code.id)
            return;
        vertex.asked = view->pieces[i].asked;
        keep_vertex(memo, address, key, &vertex, 0);
        key = child_key(key, view->pieces[i].code.id);
    }
    size_t count = 0;
    vertex.kind = rule ? VERTEX_RULE : VERTEX_NO_RULE;
    if (rule) {
        vertex.rule_kind = rule->kind;
        vertex.method = rule->method;
        vertex.changed = rule_changed_registers(rule);
        vertex.locations[count++] = rule->cfa;
        vertex.locations[count++] = rule->return_address;
        for (uint32_t rest = vertex.changed; rest; rest &= rest - 1)
            vertex.locations[count++] = rule->registers[__builtin_ctz(rest)];
    }
    keep_vertex(memo, address, key, &vertex, count);
}

static bool rule_from_instructions(struct memo *memo, const struct frame_state *frame,
                                   struct rule *rule, bool *may_be_newer)
{
    const struct vertex *vertex = find_result(memo, frame, may_be_newer);
    if (!vertex) {
        struct generated_view view;
        generated_view_init(&view, frame);
        bool found =
            arch_analyse_generated(frame->arch, &view.code, frame->pc, rule) && !rule_is_root(rule);
        keep_result(memo, &view, found ? rule : NULL);
        *may_be_newer |= generated_view_may_be_newer(&view);
        return found;
    }
    if (vertex->kind == VERTEX_NO_RULE)
        return false;
    const struct location *next = vertex->locations;
    *rule = (struct rule){.kind = vertex->rule_kind,
                          .method = vertex->method,
                          .cfa = next[0],
                          .return_address = next[1]};
    next += 2;
    for (uint32_t rest = vertex->changed; rest; rest &= rest - 1)
        rule->registers[__builtin_ctz(rest)] = *next++;
    return true;
}

// The first FDE is taken to start with the function. The address that it states depends on where
// the section is put, on which its writers do not agree.
static bool rule_from_cfi(const struct frame_state *frame, struct rule *rule)
{
    uint64_t address = pc_lookup_address(frame->pc);
    const struct unspool_sample *sample = frame->sample;
    struct unspool_code_cfi code = {0};
    if (!sample->find_code_cfi || !sample->find_code_cfi(sample->code_context, address, &code))
        return false;
    const struct cfi_table table = {.arch = frame->arch, .section = {code.eh_frame, 0, code.size}};
    struct cursor entries = cursor_over(code.eh_frame, code.size);
    enum table_result result = TABLE_ABSENT;
    struct fde fde;
    while (result == TABLE_ABSENT && cursor_left(&entries))
        result = cfi_read_entry(&table, &entries, &fde);
    if (result != TABLE_FOUND || address - code.address >= fde.end - fde.start)
        return false;
    fde.end += code.address - fde.start;
    fde.start = code.address;
    *rule = (struct rule){0};
    return cfi_run(&table, &fde, address, rule) && rule->kind == RULE_CALL && !rule_is_root(rule);
}

bool generated_find_rule(const struct cache *cache, const struct frame_state *frame,
                         struct generated_rule *found)
{
    found->may_be_newer = false;
    if ((frame->sample->find_code || frame->memory.piece_count) &&
        rule_from_instructions(&cache->walker->generated_rules, frame, &found->rule,
                               &found->may_be_newer))
        return true;
    found->may_be_newer = false;
    return rule_from_cfi(frame, &found->rule);
}
