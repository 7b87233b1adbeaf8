// SPDX-License-Identifier: LGPL-3.0-or-later
// A precise event names the instruction that caused it, but the program runs on for a while before
// its stack is copied.
#pragma once

#include "unwind/walk/loop.h"

// Gives the chain that the instruction at the sample's `event_ip` had, without tail calls.
enum unspool_stop precise_walk(const struct cache *cache, const struct unspool_sample *sample,
                               struct trace *trace, enum pace pace);
