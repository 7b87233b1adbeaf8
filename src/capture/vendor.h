// SPDX-License-Identifier: GPL-3.0-or-later
// The names that CPU makers give their events, through libpfm4.
#pragma once

#include "capture/generic.h"

// Sets the type and the configs. False if this CPU has no such event.
bool vendor_encode(const char *name, struct perf_event_attr *attr);
void vendor_list(event_visitor *visit, void *context);
