// SPDX-License-Identifier: LGPL-3.0-or-later
// A precise event names the instruction that caused it, but the program runs on for a while before
// its stack is copied.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// Turns the chain of the copy, which ended for the reason `stop`, into that of `event_ip`.
enum unspool_stop precise_correct(const struct cache *cache, uint64_t event_ip, struct trace *trace,
                                  enum unspool_stop stop);
