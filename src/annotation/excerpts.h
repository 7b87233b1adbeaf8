// SPDX-License-Identifier: GPL-3.0-or-later
// Chooses the parts of a long function that are worth reading.
#pragma once

#include "annotation/annotation.h"

struct excerpt {
    const struct piece *piece;
    uint32_t first, last; // instructions
    uint64_t heat;
};

typedef VEC(struct excerpt) excerpts;

// Finds the instructions with at least this share, each with its loop if that is short, and else
// with its neighbours. The hottest excerpt comes first. With 0, each piece is one excerpt.
void excerpts_find(const struct annotation *annotation, double min_percent, excerpts *found);
