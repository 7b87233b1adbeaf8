// SPDX-License-Identifier: GPL-3.0-or-later
// A space is a treap of disjoint mappings. A change copies only the path that it touches, so that a
// fork costs nothing and an mmap costs the logarithm of the mappings.
#include "process/space.h"

#include "base/idmap.h"
#include "base/vec.h"

enum {
    NODES_PER_CHUNK = 1024
};

struct space {
    const struct mapping *mapping;
    const struct space *below, *above;
    uint64_t generation; // of its pool, when it was made
};

// The mapping comes first, so that its priority can be found from it.
struct ranked_mapping {
    struct mapping mapping;
    uint64_t priority;
};

union cell {
    struct space node;
    struct ranked_mapping ranked;
};

struct space_pool {
    VEC(union cell *) chunks;
    size_t used;
    bool makes_drafts;
    uint64_t generation; // the number of freezes
    uint64_t seed;       // random, so that no recording can make the tree deep
};

struct space_pool *space_pool_new(void)
{
    struct space_pool *pool = g_new0(struct space_pool, 1);
    pool->seed = hash_pair((uintptr_t)pool, g_get_monotonic_time());
    return pool;
}

struct space_pool *space_pool_new_for_drafts(void)
{
    struct space_pool *pool = space_pool_new();
    pool->makes_drafts = true;
    return pool;
}

void space_pool_freeze(struct space_pool *pool)
{
    pool->generation++;
}

void space_pool_free(struct space_pool *pool)
{
    VEC_FOREACH(chunk, &pool->chunks)
        g_free(*chunk);
    vec_free(&pool->chunks);
    g_free(pool);
}

static union cell *allocate(struct space_pool *pool)
{
    if (pool->used % NODES_PER_CHUNK == 0)
        vec_push(&pool->chunks, g_new(union cell, NODES_PER_CHUNK));
    return &vec_last(&pool->chunks)[pool->used++ % NODES_PER_CHUNK];
}

static const struct space *make_node(struct space_pool *pool, const struct mapping *mapping,
                                     const struct space *below, const struct space *above)
{
    struct space *node = &allocate(pool)->node;
    *node = (struct space){mapping, below, above, pool->generation};
    return node;
}

static const struct space *make_leaf(struct space_pool *pool, struct mapping mapping)
{
    struct ranked_mapping *ranked = &allocate(pool)->ranked;
    *ranked = (struct ranked_mapping){mapping, hash_pair(pool->used, pool->seed)};
    return make_node(pool, &ranked->mapping, NULL, NULL);
}

static uint64_t priority(const struct space *node)
{
    return ((const struct ranked_mapping *)node->mapping)->priority;
}

static const struct space *with_children(struct space_pool *pool, const struct space *node,
                                         const struct space *below, const struct space *above)
{
    if (below == node->below && above == node->above)
        return node;
    if (!pool->makes_drafts || node->generation != pool->generation)
        return make_node(pool, node->mapping, below, above);
    *(struct space *)node = (struct space){node->mapping, below, above, pool->generation};
    return node;
}

static const struct space *join(struct space_pool *pool, const struct space *low,
                                const struct space *high)
{
    if (!low || !high)
        return low ?: high;
    if (priority(low) > priority(high))
        return with_children(pool, low, low->below, join(pool, low->above, high));
    return with_children(pool, high, join(pool, low, high->below), high->above);
}

struct halves {
    const struct space *low, *high; // the mappings that start below an address, and the others
};

static struct halves split(struct space_pool *pool, const struct space *node, uint64_t address)
{
    if (!node)
        return (struct halves){0};
    bool is_low = node->mapping->start < address;
    struct halves halves = split(pool, is_low ? node->above : node->below, address);
    if (is_low)
        halves.low = with_children(pool, node, node->below, halves.low);
    else
        halves.high = with_children(pool, node, halves.high, node->above);
    return halves;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    while (space && (address < space->mapping->start || address >= space->mapping->end))
        space = address < space->mapping->start ? space->below : space->above;
    return space ? space->mapping : NULL;
}

const struct mapping *space_find_first(const struct space *space, uint64_t start, uint64_t end)
{
    const struct mapping *first = NULL;
    while (space) {
        bool is_candidate = space->mapping->end > start;
        first = is_candidate ? space->mapping : first;
        space = is_candidate ? space->below : space->above;
    }
    return first && first->start < end ? first : NULL;
}

const struct mapping *space_find_last(const struct space *space, uint64_t address)
{
    const struct mapping *last = NULL;
    while (space) {
        bool is_candidate = space->mapping->start <= address;
        last = is_candidate ? space->mapping : last;
        space = is_candidate ? space->above : space->below;
    }
    return last;
}

// Puts `middle` in the place of every mapping that overlaps the range.
static const struct space *put_between(struct space_pool *pool, const struct space *space,
                                       uint64_t start, uint64_t end, const struct space *middle)
{
    const struct mapping *first = space_find(space, start);
    struct halves halves = split(pool, space, first ? first->start : start);
    return join(pool, join(pool, halves.low, middle), split(pool, halves.high, end).high);
}

// The same, but keeps their parts outside the range.
static const struct space *replace(struct space_pool *pool, const struct space *space,
                                   uint64_t start, uint64_t end, const struct space *middle)
{
    const struct mapping *first = space_find(space, start), *last = space_find(space, end);
    if (first && first->start < start) {
        struct mapping head = *first;
        head.end = start;
        middle = join(pool, make_leaf(pool, head), middle);
    }
    if (last && last->start < end) {
        struct mapping tail = *last;
        tail.offset += end - tail.start;
        tail.start = end;
        middle = join(pool, middle, make_leaf(pool, tail));
    }
    return put_between(pool, space, start, end, middle);
}

const struct space *space_map(struct space_pool *pool, const struct space *space,
                              const struct mapping *mapping)
{
    // A JIT compiler that flips a page's protection announces it again and again.
    const struct mapping *old = space_find(space, mapping->start);
    if (old && old->end >= mapping->end && old->binary == mapping->binary &&
        (!old->binary || old->offset - old->start == mapping->offset - mapping->start))
        return space;
    return replace(pool, space, mapping->start, mapping->end, make_leaf(pool, *mapping));
}

const struct space *space_unmap(struct space_pool *pool, const struct space *space, uint64_t start,
                                uint64_t end)
{
    return space_find_first(space, start, end) ? replace(pool, space, start, end, NULL) : space;
}

const struct space *space_overwrite(struct space_pool *pool, const struct space *space,
                                    const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return space;
    return put_between(pool, space, mapping->start, mapping->end, make_leaf(pool, *mapping));
}

size_t space_pool_size(const struct space_pool *pool)
{
    return pool->used;
}

struct compaction {
    struct space_pool *pool;
    GHashTable *copies; // of nodes and of mappings
    GHashTable *mapped;
};

static const struct mapping *copy_mapping(struct compaction *compaction, const struct mapping *old)
{
    struct ranked_mapping *copy = g_hash_table_lookup(compaction->copies, old);
    if (!copy) {
        copy = &allocate(compaction->pool)->ranked;
        *copy = *(const struct ranked_mapping *)old;
        g_hash_table_insert(compaction->copies, (void *)old, copy);
        if (old->contents)
            g_hash_table_add(compaction->mapped, (void *)old->contents);
    }
    return &copy->mapping;
}

static const struct space *copy_node(struct compaction *compaction, const struct space *old)
{
    const struct space *copy = old ? g_hash_table_lookup(compaction->copies, old) : NULL;
    if (old && !copy) {
        const struct space *below = copy_node(compaction, old->below);
        const struct space *above = copy_node(compaction, old->above);
        copy = make_node(compaction->pool, copy_mapping(compaction, old->mapping), below, above);
        g_hash_table_insert(compaction->copies, (void *)old, (void *)copy);
    }
    return copy;
}

struct space_pool *space_pool_compact(struct space_pool *old, const struct space **const *spaces,
                                      size_t count, GHashTable *mapped)
{
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    struct compaction compaction = {space_pool_new(), copies, mapped};
    for (size_t i = 0; i < count; i++)
        *spaces[i] = copy_node(&compaction, *spaces[i]);
    compaction.pool->makes_drafts = old->makes_drafts;
    space_pool_free(old);
    return compaction.pool;
}

bool mapping_is_generated(const struct mapping *mapping)
{
    // Some runtimes map a memfd twice, to write code through one mapping and run it through the
    // other. A program that was run from a memfd is an ELF file, and has been found or has an id.
    struct binary *binary = mapping->binary;
    return !binary || (binary_is_memfd(binary) && binary_state(binary) != BINARY_FOUND &&
                       !binary_key(binary).size);
}
