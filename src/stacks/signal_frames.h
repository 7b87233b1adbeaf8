// SPDX-License-Identifier: GPL-3.0-or-later
// To enter or leave a signal handler, the kernel replaces the user's registers one at a time. A
// sample in between has registers that belong to two places, and no chain can be drawn from them.
#pragma once

#include "unwind/unspool.h"

// For a sample that was taken in the kernel, and the trace that its user half gave.
bool registers_are_half_replaced(const struct unspool_sample *sample,
                                 const struct unspool_trace *trace);
