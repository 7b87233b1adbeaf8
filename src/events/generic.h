// SPDX-License-Identifier: GPL-3.0-or-later
// The events that the kernel names alike on every CPU.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#define OFF_CPU_EVENT_NAME "off-cpu"

// Sets the type and the config. False if the name is not a generic one.
bool generic_encode(const char *name, struct perf_event_attr *attr);

// The strings last for the call.
typedef void event_visitor(void *context, const char *name, const char *description);
void generic_list(event_visitor *visit, void *context);

// A new string with the modifiers, for a recording that does not name its events.
char *event_name_from_attr(const struct perf_event_attr *attr);
