// SPDX-License-Identifier: LGPL-3.0-or-later
// Holds a chain of frame pointers against the code.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// As unspool_check_chain(), but it adds no tail calls.
enum unspool_stop chain_check(const struct cache *cache, uint64_t link_register,
                              struct trace *trace);
