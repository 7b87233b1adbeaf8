// SPDX-License-Identifier: GPL-3.0-or-later
// How many samples there were before any filter, and when.
#pragma once

#include <stdint.h>

struct sample_span {
    uint64_t samples, first_time, last_time;
};

static inline void sample_span_add(struct sample_span *span, uint64_t time)
{
    if (!span->samples++ || time < span->first_time)
        span->first_time = time;
    if (time > span->last_time)
        span->last_time = time;
}

static inline void sample_span_join(struct sample_span *span, const struct sample_span *other)
{
    if (!other->samples)
        return;
    sample_span_add(span, other->first_time);
    sample_span_add(span, other->last_time);
    span->samples += other->samples - 2;
}
