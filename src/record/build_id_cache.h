// SPDX-License-Identifier: GPL-3.0-or-later
// Copies sampled binaries to the cache, with all their debug information, on a thread of its own.
// What it cannot keep costs a warning.
#pragma once

#include "binaries/binaries.h"

struct build_id_cache;

struct build_id_cache *build_id_cache_new(void);
// Waits for the copies that were asked for.
void build_id_cache_free(struct build_id_cache *cache);

// The binary must have been claimed, and will be released.
void build_id_cache_add(struct build_id_cache *cache, struct binary *binary);
