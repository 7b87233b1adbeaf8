// SPDX-License-Identifier: GPL-3.0-or-later
// Typed growable arrays. Zero is empty. Growing moves the items, and arguments other than the
// pushed value are evaluated more than once.
#pragma once

#include "base/guard.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

#define vec_reserve(vec, wanted)                                                             \
    do {                                                                                     \
        if (G_UNLIKELY((wanted) > (vec)->capacity || !(vec)->items)) {                       \
            (vec)->capacity = 2 * (size_t)(wanted) + 4;                                      \
            (vec)->items = g_realloc_n((vec)->items, (vec)->capacity, sizeof *(vec)->items); \
        }                                                                                    \
    } while (0)

// Yields the new item's index.
#define vec_push(vec, ...)                                 \
    ({                                                     \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
        vec_reserve(vec, (vec)->count + 1);                \
        (vec)->items[(vec)->count] = pushed_;              \
        (vec)->count++;                                    \
    })

// Appends zeroed items until there are at least `wanted`.
#define vec_extend_to(vec, wanted)                                   \
    do {                                                             \
        size_t wanted_ = (wanted);                                   \
        if (wanted_ > (vec)->count) {                                \
            vec_reserve(vec, wanted_);                               \
            memset((vec)->items + (vec)->count, 0,                   \
                   (wanted_ - (vec)->count) * sizeof *(vec)->items); \
            (vec)->count = wanted_;                                  \
        }                                                            \
    } while (0)

#define vec_sort(vec, compare)                                                \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])
#define vec_free(vec) (g_free((vec)->items), (void)memset(vec, 0, sizeof *(vec)))

// `item` points at each in turn.
#define VEC_FOREACH(item, vec)                             \
    for (__typeof__ (&*(vec)->items)(item) = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

static inline void vec_cleanup(void *vec)
{
    void *items;
    memcpy(&items, vec, sizeof items);
    g_free(items);
}
#define OWNED_VEC(type) CLEANUP(vec_cleanup) VEC(type)

// The result that qsort() wants.
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))
