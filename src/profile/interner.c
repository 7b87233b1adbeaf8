// SPDX-License-Identifier: GPL-3.0-or-later
// Finding each frame's place and node would take two lookups a frame. But most chains share all or
// most of their frames with an earlier one, so a cache from the fingerprint of a chain's outer
// frames to their node takes us there in a step or two.
#include "profile/interner.h"

#include "base/table_memory.h"

enum {
    FEWEST_SHORTCUTS = 1 << 12,
    SHORTCUT_GROWTH = 8,
};

// 96 bits of the fingerprint must agree, beside those that choose the slot.
struct shortcut {
    uint64_t high;
    uint32_t low;
    uint32_t node_plus_one;
};

static struct shortcut shortcut_for(fingerprint print, uint32_t node)
{
    return (struct shortcut){(uint64_t)(print >> 64), (uint32_t)print, node + 1};
}

static struct shortcut *slot_for(const struct interner *interner, fingerprint print)
{
    return &interner->shortcuts[(uint64_t)print >> 32 & (interner->shortcut_count - 1)];
}

static uint32_t follow_shortcut(const struct interner *interner, fingerprint print)
{
    const struct shortcut *slot = slot_for(interner, print), wanted = shortcut_for(print, 0);
    return slot->high == wanted.high && slot->low == wanted.low ? slot->node_plus_one - 1 : NO_ID;
}

// A cache may forget, which is cheaper than moving it.
static void fit_shortcuts(struct interner *interner)
{
    if (interner->shortcut_count > interner->nodes.count)
        return;
    interner->shortcut_count = MAX(interner->shortcut_count * SHORTCUT_GROWTH, FEWEST_SHORTCUTS);
    g_free(interner->shortcuts);
    interner->shortcuts = table_memory_new(interner->shortcut_count, sizeof(struct shortcut));
}

void interner_prefetch(const struct interner *interner, const struct unwound *unwound)
{
    if (interner->shortcuts)
        __builtin_prefetch(slot_for(interner, unwound->fingerprint));
}

// Most nodes have one callee at most, which then needs no entry in the index.
static uint32_t intern_node(struct interner *interner, uint32_t caller, uint32_t place,
                            uint8_t detail)
{
    uint32_t fresh = interner->nodes.count, id = NO_ID;
    if (caller != NO_ID) {
        uint32_t *first = &interner->nodes.items[caller].first_callee;
        const struct node *callee = &interner->nodes.items[*first];
        if (!*first)
            id = *first = fresh;
        else if (callee->place == place && callee->detail == detail)
            id = *first;
    }
    if (id == NO_ID)
        id = idmap_intern(&interner->node_index, (uint64_t)caller << 32 | place, detail, fresh);
    if (id == fresh)
        vec_push(&interner->nodes,
                 (struct node){.caller = caller, .place = place, .detail = detail});
    return id;
}

uint32_t interner_add_marker(struct interner *interner, uint32_t caller, enum marker marker)
{
    return intern_node(interner, caller, NO_ID, marker);
}

uint32_t interner_add_chain(struct interner *interner, const struct unwound *unwound)
{
    const struct chain *chain = &unwound->chain;
    fit_shortcuts(interner);
    fingerprint print = unwound->fingerprint;
    uint32_t node = NO_ID, unknown = 0;
    while (unknown < chain->count && (node = follow_shortcut(interner, print)) == NO_ID)
        print -= fingerprint_step(chain, &unwound->task, unknown++);
    if (node == NO_ID && !chain_is_whole(chain))
        node = interner_add_marker(interner, NO_ID,
                                   (enum marker)(chain->user_stop ?: chain->kernel_stop));
    else if (!chain->count)
        node = interner_add_marker(interner, NO_ID, (enum marker)UNSPOOL_STOP_NO_REGISTERS);

    bool is_timeless = true;
    for (uint32_t i = unknown; i-- > 0;) {
        // Without a marker in the gap, the user's frame would seem to have made the call.
        if (i + 1 == chain->kernel_count && i + 1 < chain->count && chain->kernel_stop &&
            chain->kernel_stop != UNSPOOL_STOP_FRAME_POINTERS)
            node = interner_add_marker(interner, node, (enum marker)chain->kernel_stop);
        if (chain->methods[i] == UNSPOOL_METHOD_GAP) {
            node = interner_add_marker(interner, node, (enum marker)UNSPOOL_STOP_FRAME_POINTERS);
        } else {
            struct place place =
                symbols_place(interner->symbols, &unwound->task, chain->addresses[i],
                              i < chain->kernel_count, unwound->sample.time);
            node = intern_node(interner, node, place.id, chain->methods[i]);
            is_timeless &= place.kind != CODE_JIT;
        }
        print += fingerprint_step(chain, &unwound->task, i);
        if (is_timeless)
            *slot_for(interner, print) = shortcut_for(print, node);
    }
    return node;
}

void interner_finish(struct interner *interner)
{
    idmap_clear(&interner->node_index);
    g_clear_pointer(&interner->shortcuts, g_free);
}

void interner_clear(struct interner *interner)
{
    interner_finish(interner);
    vec_free(&interner->nodes);
}
