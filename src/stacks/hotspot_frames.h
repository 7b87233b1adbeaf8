// SPDX-License-Identifier: GPL-3.0-or-later
// Tells from a stack copy alone that a JVM runs with -XX:+PreserveFramePointer.
#pragma once

#include "process/space.h"
#include "unwind/unspool.h"

// False says nothing, since a stack may have too few compiled methods to tell.
bool hotspot_shows_frame_pointers(const struct space *space, const struct unspool_sample *state);
