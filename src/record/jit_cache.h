// SPDX-License-Identifier: GPL-3.0-or-later
// Copies the JIT files of running processes to the cache as they grow. The originals may be in a
// container that is about to vanish, and the next process with the same pid overwrites them.
#pragma once

#include "process/machine.h"

struct jit_cache;

struct jit_cache *jit_cache_new(void);
// Completes the copies.
void jit_cache_free(struct jit_cache *cache);

// Takes every record that tells of a process.
void jit_cache_observe(struct jit_cache *cache, const struct process *process,
                       const struct record *record);
// A sample has hit generated code in this process.
void jit_cache_follow(struct jit_cache *cache, const struct process *process, uint64_t time,
                      GByteArray *notes);
void jit_cache_flush(struct jit_cache *cache);
