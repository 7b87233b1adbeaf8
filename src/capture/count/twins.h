// SPDX-License-Identifier: GPL-3.0-or-later
// A twin is a second event beside a sampled one, which counts it in each thread. A hardware event's
// twin takes a second counter, and if counters run short the kernel lets all events take turns.
// So there are such twins only where counters would otherwise stand idle.
#pragma once

#include "events/event_spec.h"

// Sets `has_twin` in the planned events.
void twins_choose(struct event_list *events, bool is_quiet);
