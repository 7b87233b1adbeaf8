// SPDX-License-Identifier: GPL-3.0-or-later
// Folded text: "comm;root;...;leaf WEIGHT", a line for each distinct stack, in order of name.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

void fold_print(const struct profile *profile, uint32_t event, FILE *stream);
