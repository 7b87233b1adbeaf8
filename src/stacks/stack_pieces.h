// SPDX-License-Identifier: GPL-3.0-or-later
// The pieces of a sample's stack that were read beyond the kernel's copy.
#pragma once

#include "perfdata/record.h"
#include "unwind/unspool.h"

struct stack_pieces {
    int32_t tid;
    VEC(struct record) notes; // whose blocks it holds
    VEC(struct unspool_piece) pieces;
};

void stack_pieces_free(struct stack_pieces *pieces);

// Takes over a NOTE_USER_STACK. Those of an earlier sample are dropped. `*waiting` may be NULL.
void stack_pieces_add(struct stack_pieces **waiting, const struct record *note);
// Empties `*waiting`, and returns what was there if it belongs to this sample.
struct stack_pieces *stack_pieces_claim(struct stack_pieces **waiting, const struct record *sample);
