// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "unwind/unspool.h"

// What a reason for an incomplete stack means, and what the user can do about it. The second
// argument is a profile's. The caller frees the text.
char *remedy_for(enum unspool_stop stop, uint32_t read_obstacles);
