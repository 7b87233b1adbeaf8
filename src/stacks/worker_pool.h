// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinds batches on several threads, and hands them back in the order in which they came.
// One thread makes all these calls, and does its share of the unwinding instead of waiting.
#pragma once

#include "stacks/batch.h"

struct crew;

struct crew *crew_new(const struct pipeline_options *options, struct modules *modules,
                      enum cpu_family family);
void crew_free(struct crew *crew);
DEFINE_OWNED(crew)

// The batch to fill. The crew must not be full.
struct batch *crew_open_batch(struct crew *crew);
void crew_submit(struct crew *crew);
bool crew_is_full(const struct crew *crew);
// The oldest submitted batch, which the caller is to empty. NULL if there is none, or if it is
// not unwound yet and `may_wait` is false.
struct batch *crew_collect(struct crew *crew, bool may_wait);
