// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the form in which a PMU accepts an event, or the reason why there is none.
#pragma once

#include "capture/access.h"
#include "capture/options.h"

// Opens the event alone, on the kind of target that the options name, until that works. It may
// change the attributes, but never what is counted or a precise level that was spelled out.
MUST_CHECK struct error *negotiate_event(struct event_spec *spec,
                                         const struct capture_options *options,
                                         const struct access *access);
// Warns where the outcome is less than what was asked for.
void negotiate_warn(const struct event_spec *spec, const struct perf_event_attr *asked);
