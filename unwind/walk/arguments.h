// SPDX-License-Identifier: LGPL-3.0-or-later
// The structs that a walk is given, in this version's layout.
#pragma once

#include "unwind/sized.h"
#include "unwind/unspool.h"

// These are as SIZED().
static inline const struct unspool_space *space_argument(const struct unspool_space *given,
                                                         struct unspool_space *spare)
{
    return SIZED(given, spare, find);
}

static inline const struct unspool_sample *sample_argument(const struct unspool_sample *given,
                                                           struct unspool_sample *spare)
{
    return SIZED(given, spare, stack_size);
}
