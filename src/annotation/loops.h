// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the loops in a piece of code.
#pragma once

#include "annotation/annotation.h"

// Appends them to the annotation's, in order of their first instruction.
void loops_find(struct annotation *annotation, struct piece *piece);
