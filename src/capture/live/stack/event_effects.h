// SPDX-License-Identifier: GPL-3.0-or-later
// Whether going beyond the kernel's copy would change the count of an event that is being recorded.
#pragma once

#include "capture/options.h"
#include "events/event_spec.h"

bool touching_changes(const struct event_spec *spec);
bool preempting_changes(const struct event_spec *spec, const struct capture_options *options);
