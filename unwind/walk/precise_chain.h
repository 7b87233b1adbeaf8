// SPDX-License-Identifier: LGPL-3.0-or-later
// The kernel makes its chain for a precise event from the registers of the interrupt. These turn
// that chain into the event's own.
#pragma once

#include "unwind/unspool.h"

// As unspool_check_chain(), for a chain of frame pointers in a program.
enum unspool_stop precise_chain_check(struct unspool_walker *walker,
                                      const struct unspool_space *space, uint64_t event_ip,
                                      struct unspool_trace *trace);
// For code that cannot be read, where only nearness shows which frame was the event's. If it does
// not, this leaves only the event's address and returns false. The chain must not be empty.
bool precise_chain_rewind_unread(uint64_t event_ip, struct unspool_trace *trace);
