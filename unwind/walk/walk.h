// SPDX-License-Identifier: LGPL-3.0-or-later
// For tests, which hold the two paths of a walk against each other.
#pragma once

#include "unwind/unspool.h"

// As unspool_walk_with_sp(), but every step is a general one.
enum unspool_stop walk_without_fast_path(struct unspool_walker *walker,
                                         const struct unspool_space *space,
                                         const struct unspool_sample *sample,
                                         struct unspool_trace *trace, uint64_t *stack_pointers);
