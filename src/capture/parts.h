// SPDX-License-Identifier: GPL-3.0-or-later
// Decides what becomes of an event that only some kinds of core can record.
#pragma once

#include "events/event_spec.h"

// Removes the parts that have been refused, with a warning, and those that run on none of `cpus`,
// unless that is empty. Fails if an event has no part left. Groups get a leader on every kind of
// core.
MUST_CHECK struct error *parts_settle(struct event_list *events, const number_list *cpus);
