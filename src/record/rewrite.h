// SPDX-License-Identifier: GPL-3.0-or-later
// Puts a sample's chain in the place of its registers and stack copy, or of its LBR call stack.
#pragma once

#include "stacks/pipeline.h"

// Zero is ready for use.
struct rewriter {
    GByteArray *field, *trailer;
};

// Whether the event's samples have anything to make a chain of.
bool rewrite_applies(const struct perf_event_attr *attr);
// Makes the attributes describe the rewritten samples.
void rewrite_attr(struct perf_event_attr *attr);
// Returns as much of the chain as the record holds.
struct chain rewrite_sample(struct rewriter *rewriter, const struct unwound *unwound,
                            GByteArray *records);
void rewriter_clear(struct rewriter *rewriter);
