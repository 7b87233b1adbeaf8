// SPDX-License-Identifier: GPL-3.0-or-later
// Generated code is in no file, and only its instructions show whether it keeps a frame pointer,
// and whether a sample fell outside a function's frame. So a recorder adds that to the sample.
#pragma once

#include "process/machine.h"
#include "stacks/user_state.h"

struct code_copier;

struct code_copier *code_copier_new(enum cpu_family family);
void code_copier_free(struct code_copier *copier);
DEFINE_OWNED(code_copier)

// To be told of each new mapping, once it is in the task's space.
void code_copier_note_mapping(struct code_copier *copier, const struct task *task, uint64_t start);

// If there is anything to add to the sample, replaces the record and its block.
void code_copier_add(struct code_copier *copier, const struct task *task, struct record *record);

// Puts what was added to the sample, if anything, into `state`.
void code_copy_load(const struct sample *sample, struct unspool_sample *state);
