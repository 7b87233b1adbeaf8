// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinds batches on several threads, and hands them back in the order in which they came.
// One thread makes all these calls, and does its share of the unwinding instead of waiting.
#pragma once

#include "stacks/batch.h"

struct worker_pool;

// Borrows the context.
struct worker_pool *worker_pool_new(const struct unwind_context *context);
void worker_pool_free(struct worker_pool *pool);
DEFINE_OWNED(worker_pool)

// The batch to fill. The pool must not be full.
struct batch *worker_pool_open_batch(struct worker_pool *pool);
void worker_pool_submit(struct worker_pool *pool);
bool worker_pool_is_full(const struct worker_pool *pool);
// The oldest submitted batch, which the caller is to empty. NULL if there is none, or if it is
// not unwound yet and `may_wait` is false.
struct batch *worker_pool_collect(struct worker_pool *pool, bool may_wait);
