// SPDX-License-Identifier: GPL-3.0-or-later
// The user half of a sample from `perf record --call-graph lbr`.
#pragma once

#include "perfdata/sample.h"
#include "unwind/unspool.h"

// `user_ip` is 0 if the sample does not tell it. The event must have an LBR call stack.
enum unspool_stop lbr_chain_read(struct unspool_walker *walker, const struct unspool_space *space,
                                 const struct record *record, const struct sample *sample,
                                 uint64_t user_ip, bool is_precise, struct unspool_trace *trace);
