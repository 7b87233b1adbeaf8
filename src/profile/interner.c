// SPDX-License-Identifier: GPL-3.0-or-later
// Finding each frame's place and node would take two lookups a frame. But most chains share all or
// most of their frames with an earlier one, so a cache from the hash of a chain's outer frames to
// their node takes us there in a step or two.
#include "profile/interner.h"

enum {
    SHORTCUT_COUNT = 1 << 16
};

// With the bits that choose the slot, 112 bits of the hash must agree.
struct shortcut {
    uint64_t hash_high;
    uint32_t hash_middle;
    uint32_t node_plus_one;
};

static __uint128_t extend_hash(__uint128_t hash, uint64_t word)
{
    uint64_t low = hash_pair((uint64_t)hash ^ word, 0);
    uint64_t high = hash_pair((uint64_t)(hash >> 64) + word, 0x5851f42d4c957f2d);
    return (__uint128_t)high << 64 | low;
}

static struct shortcut shortcut_for(__uint128_t hash, uint32_t node)
{
    return (struct shortcut){(uint64_t)(hash >> 64), (uint32_t)(hash >> 32), node + 1};
}

static struct shortcut *slot_for(const struct interner *interner, __uint128_t hash)
{
    return &interner->shortcuts[(uint64_t)hash % SHORTCUT_COUNT];
}

static uint32_t follow_shortcut(const struct interner *interner, __uint128_t hash)
{
    const struct shortcut *slot = slot_for(interner, hash), wanted = shortcut_for(hash, 0);
    bool matches = slot->hash_high == wanted.hash_high && slot->hash_middle == wanted.hash_middle;
    return matches ? slot->node_plus_one - 1 : NO_ID;
}

static uint32_t intern_node(struct interner *interner, struct node node)
{
    uint32_t id = idmap_intern(&interner->node_index, (uint64_t)node.caller << 32 | node.place,
                               node.detail, interner->nodes.count);
    if (id == interner->nodes.count)
        vec_push(&interner->nodes, node);
    return id;
}

static uint32_t intern_place(struct interner *interner, struct place place)
{
    uint32_t id = idmap_intern(&interner->place_index, place.offset,
                               (uint32_t)place.object << 2 | place.kind, interner->places.count);
    if (id == interner->places.count)
        vec_push(&interner->places, place);
    return id;
}

uint32_t interner_add_marker(struct interner *interner, uint32_t caller, enum marker marker)
{
    return intern_node(interner, (struct node){caller, NO_ID, marker});
}

// Item i covers frame i and all its callers.
static const __uint128_t *hash_prefixes(struct interner *interner, const struct unwound *unwound)
{
    const struct chain *chain = &unwound->chain;
    vec_reserve(&interner->prefix_hashes, chain->count);
    __uint128_t hash = extend_hash(0, (uintptr_t)unwound->task.space);
    hash = extend_hash(hash, chain->user_stop << 8 | chain->kernel_stop);
    for (uint32_t i = chain->count; i-- > 0;) {
        uint64_t tag = chain->methods[i] << 1 | (i < chain->kernel_count);
        hash = extend_hash(hash, chain->addresses[i] ^ tag << 56);
        interner->prefix_hashes.items[i] = hash;
    }
    return interner->prefix_hashes.items;
}

uint32_t interner_add_chain(struct interner *interner, const struct unwound *unwound)
{
    const struct chain *chain = &unwound->chain;
    if (!interner->shortcuts)
        interner->shortcuts = g_new0(struct shortcut, SHORTCUT_COUNT);
    const __uint128_t *hashes = hash_prefixes(interner, unwound);

    uint32_t node = NO_ID, unknown = 0;
    while (unknown < chain->count && (node = follow_shortcut(interner, hashes[unknown])) == NO_ID)
        unknown++;
    if (node == NO_ID && !chain_is_whole(chain))
        node = interner_add_marker(interner, NO_ID, chain->user_stop ?: chain->kernel_stop);
    else if (!chain->count)
        node = interner_add_marker(interner, NO_ID, (enum marker)UNSPOOL_STOP_NO_REGISTERS);

    bool is_timeless = true;
    for (uint32_t i = unknown; i-- > 0;) {
        // Without a marker in the gap, the user's frame would seem to have made the call.
        if (i + 1 == chain->kernel_count && i + 1 < chain->count && chain->kernel_stop)
            node = interner_add_marker(interner, node, (enum marker)chain->kernel_stop);
        struct place place = i < chain->kernel_count
                                 ? symbols_place_kernel(interner->symbols, chain->addresses[i])
                                 : symbols_place_user(interner->symbols, &unwound->task,
                                                      chain->addresses[i], unwound->sample.time);
        node = intern_node(interner,
                           (struct node){node, intern_place(interner, place), chain->methods[i]});
        is_timeless &= place.kind != CODE_JIT;
        if (is_timeless)
            *slot_for(interner, hashes[i]) = shortcut_for(hashes[i], node);
    }
    return node;
}

void interner_finish(struct interner *interner)
{
    idmap_clear(&interner->place_index);
    idmap_clear(&interner->node_index);
    vec_free(&interner->prefix_hashes);
    g_clear_pointer(&interner->shortcuts, g_free);
}

void interner_clear(struct interner *interner)
{
    interner_finish(interner);
    vec_free(&interner->places);
    vec_free(&interner->nodes);
}
