// SPDX-License-Identifier: GPL-3.0-or-later
// Makes a profile of what a collector has so far. The collector can go on, and each later profile
// names only the code that is new.
#pragma once

#include "profile/collector.h"

// Sets `*event` to the one that the selection picks. To select a span of time other than the
// collector's own, that must have a timeline.
MUST_CHECK struct error *profile_build(struct collector *collector,
                                       const struct selection *selection, struct profile **result,
                                       uint32_t *event);
