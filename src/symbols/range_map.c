// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/range_map.h"

#include <glib.h>

struct range_map {
    GTree *tree;
};

// Ranges that overlap count as equal, so that a lookup finds any that is in the way.
static int compare_ranges(const void *left_item, const void *right_item, void *unused G_GNUC_UNUSED)
{
    const struct range *left = left_item, *right = right_item;
    return (left->start >= right->end) - (left->end <= right->start);
}

struct range_map *range_map_new(void)
{
    struct range_map *map = g_new(struct range_map, 1);
    map->tree = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    return map;
}

void range_map_free(struct range_map *map)
{
    g_tree_unref(map->tree);
    g_free(map);
}

void range_map_add(struct range_map *map, struct range range)
{
    if (range.end <= range.start)
        return;
    while (g_tree_remove(map->tree, &range))
        continue;
    struct range *copy = g_memdup2(&range, sizeof range);
    g_tree_insert(map->tree, copy, copy);
}

void range_map_add_yielding(struct range_map *map, struct range range)
{
    for (struct range *other;
         range.start < range.end && (other = g_tree_lookup(map->tree, &range));) {
        if (other->start < range.start)
            other->end = range.start;
        else if (other->start > range.start)
            range.end = other->start;
        else
            g_tree_remove(map->tree, other);
    }
    range_map_add(map, range);
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    return address == UINT64_MAX
               ? NULL
               : g_tree_lookup(map->tree, &(struct range){.start = address, .end = address + 1});
}
