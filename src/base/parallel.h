// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <stddef.h>

// Calls `work` once for each index below `count`, on up to `threads` threads, the caller's among
// them, and returns when all are done.
void parallel_for(size_t count, unsigned threads, void (*work)(void *context, size_t index),
                  void *context);
