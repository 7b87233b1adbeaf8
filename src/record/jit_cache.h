// SPDX-License-Identifier: GPL-3.0-or-later
// Copies the JIT files of running processes to the cache as they grow. The originals may be in a
// container that is about to vanish, and the next process with the same pid overwrites them.
#pragma once

#include "process/machine.h"

struct jit_keeper;

struct jit_keeper *jit_keeper_new(void);
// Completes the copies.
void jit_keeper_free(struct jit_keeper *keeper);

void jit_keeper_observe(struct jit_keeper *keeper, const struct record *record);
// A sample has hit generated code in this process.
void jit_keeper_follow(struct jit_keeper *keeper, struct process *process, uint64_t time,
                       GByteArray *notes);
void jit_keeper_flush(struct jit_keeper *keeper);
