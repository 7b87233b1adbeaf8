// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/arena.h"

#include "base/guard.h"

struct arena {
    pthread_mutex_t lock;
    GPtrArray *blocks;
};

struct arena *arena_new(void)
{
    struct arena *arena = g_new(struct arena, 1);
    *arena = (struct arena){PTHREAD_MUTEX_INITIALIZER, g_ptr_array_new_with_free_func(g_free)};
    return arena;
}

void arena_free(struct arena *arena)
{
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

void *arena_adopt(struct arena *arena, void *memory)
{
    LOCK_FOR_SCOPE(&arena->lock);
    g_ptr_array_add(arena->blocks, memory);
    return memory;
}
