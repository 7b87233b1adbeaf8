// SPDX-License-Identifier: LGPL-3.0-or-later
// Looks at sixteen places in a run of bytes at once.
#pragma once

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

// How a CPU without vector registers passes these does not matter, as no exported function does.
#pragma GCC diagnostic ignored "-Wpsabi"

enum {
    LANE_COUNT = 16
};

// One byte for each place. A comparison sets those where it holds to all ones.
typedef uint8_t lanes __attribute__((vector_size(LANE_COUNT)));

static inline lanes lanes_at(const uint8_t *bytes)
{
    lanes loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

// A bit for each place where a comparison holds.
static inline unsigned lanes_bits(lanes places)
{
#ifdef __SSE2__
    return _mm_movemask_epi8((__m128i)places);
#else
    const uint64_t lowest_bits = UINT64_MAX / UINT8_MAX, gather = UINT64_C(0x0102040810204080);
    uint64_t halves[2];
    memcpy(halves, &places, sizeof halves);
    return (halves[0] & lowest_bits) * gather >> 56 | (halves[1] & lowest_bits) * gather >> 56 << 8;
#endif
}
