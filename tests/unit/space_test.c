// SPDX-License-Identifier: GPL-3.0-or-later
// Spaces against a model that keeps each page in an array.
#include "process/space.h"
#include "tests/unit/unit.h"

#include <glib.h>

enum {
    PAGES = 64,
    STEPS = 2000,
    KEPT = 10,
    UNMAPPED = -1,
};

struct snapshot {
    const struct space *space;
    int64_t offset_of_page[PAGES];
};

static void check(const struct snapshot *snapshot)
{
    for (uint64_t page = 0; page < PAGES; page++) {
        const struct mapping *mapping = space_find(snapshot->space, page);
        int64_t offset = mapping ? (int64_t)(mapping->offset + page - mapping->start) : UNMAPPED;
        assert_int_equal(offset, snapshot->offset_of_page[page]);
    }
}

static void every_space_keeps_its_mappings_while_others_are_made_from_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    OWNED(space_pool) *pool = space_pool_new();
    g_autofree struct snapshot *snapshots = g_new0(struct snapshot, STEPS);
    memset(snapshots[0].offset_of_page, UNMAPPED, sizeof snapshots[0].offset_of_page);
    for (int step = 1; step < STEPS; step++) {
        struct snapshot *next = &snapshots[step];
        *next = snapshots[g_rand_int_range(random, MAX(0, step - 3), step)];
        int start = g_rand_int_range(random, 0, PAGES);
        int end = g_rand_int_range(random, start, MIN(start + 12, PAGES)) + 1;
        struct mapping mapping = {start, end, g_rand_int_range(random, 0, 8),
                                  .contents = snapshots};
        bool maps = g_rand_int_range(random, 0, 4);
        next->space = maps ? space_map(pool, next->space, &mapping)
                           : space_unmap(pool, next->space, start, end);
        for (int page = start; page < end; page++)
            next->offset_of_page[page] = maps ? (int64_t)mapping.offset + page - start : UNMAPPED;
    }
    for (int step = 0; step < STEPS; step++)
        check(&snapshots[step]);

    const struct space **kept[KEPT];
    for (int i = 0; i < KEPT; i++)
        kept[i] = &snapshots[STEPS - 1 - i].space;
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    OWNED(space_pool) *compact = space_pool_compact(g_steal_pointer(&pool), kept, KEPT, mapped);
    assert_true(space_pool_size(compact) <= 2 * KEPT * PAGES);
    assert_true(g_hash_table_size(mapped) == 1 && g_hash_table_contains(mapped, snapshots));
    for (int i = 0; i < KEPT; i++)
        check(&snapshots[STEPS - 1 - i]);
}

static void overwrite_in(struct space_pool *pool)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const struct space *space = NULL;
    uint64_t owner_of_page[PAGES] = {0};
    for (uint64_t owner = 1; owner < STEPS; owner++) {
        int start = g_rand_int_range(random, 0, PAGES);
        int end = g_rand_int_range(random, start, MIN(start + 6, PAGES) + 1);
        space = space_overwrite(pool, space, &(struct mapping){start, end, .offset = owner});
        for (int page = start; page < end; page++) {
            uint64_t evicted = owner_of_page[page];
            for (int other = 0; other < PAGES; other++)
                owner_of_page[other] *= owner_of_page[other] != evicted;
            owner_of_page[page] = owner;
        }
        for (int page = 0; page < PAGES; page++) {
            const struct mapping *mapping = space_find(space, page);
            assert_int_equal(mapping ? mapping->offset : 0, owner_of_page[page]);
        }
    }
}

static void what_is_partly_overwritten_goes_whole(void **state G_GNUC_UNUSED)
{
    OWNED(space_pool) *every = space_pool_new();
    OWNED(space_pool) *latest = space_pool_new_for_drafts();
    overwrite_in(every);
    overwrite_in(latest);
    assert_true(space_pool_size(latest) <= 2 * STEPS); // a node and a mapping for each
}

static void a_frozen_draft_stays_as_it_was(void **state G_GNUC_UNUSED)
{
    OWNED(space_pool) *pool = space_pool_new_for_drafts();
    const struct space *space = NULL, *frozen[KEPT];
    for (uint64_t round = 0; round < KEPT; round++) {
        for (uint64_t page = 0; page < PAGES; page++)
            space =
                space_overwrite(pool, space, &(struct mapping){page, page + 1, .offset = round});
        space_pool_freeze(pool);
        frozen[round] = space;
    }
    for (uint64_t i = 0; i < KEPT * PAGES; i++)
        assert_int_equal(space_find(frozen[i / PAGES], i % PAGES)->offset, i / PAGES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_space_keeps_its_mappings_while_others_are_made_from_it),
        cmocka_unit_test(what_is_partly_overwritten_goes_whole),
        cmocka_unit_test(a_frozen_draft_stays_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
