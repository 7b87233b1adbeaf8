// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads the public structs that start with `size`, whichever version of the header the caller had.
#pragma once

#include <stddef.h>

const void *sized_convert(const void *given, void *spare, size_t own_size, size_t least_size);

// Gives the struct in our own layout: `given` itself, or `spare` filled from it. Gives NULL and
// sets errno if it is refused. `last_required` is the last field that a caller must have.
#define SIZED(given, spare, last_required)                                          \
    (__builtin_expect((given)->size == sizeof *(given), 1)                          \
         ? (given)                                                                  \
         : (typeof(given))sized_convert((given), (spare), sizeof *(given),          \
                                        offsetof(typeof(*(given)), last_required) + \
                                            sizeof(given)->last_required))
