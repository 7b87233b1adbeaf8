// SPDX-License-Identifier: GPL-3.0-or-later
// Owns the strings and arrays that resolutions point to. Safe from any thread.
#pragma once

#include <glib.h>

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);

// Takes over memory from malloc(), and returns it.
void *arena_adopt(struct arena *arena, void *memory);
#define arena_printf(arena, ...) ((const char *)arena_adopt(arena, g_strdup_printf(__VA_ARGS__)))
