// SPDX-License-Identifier: GPL-3.0-or-later
// Reads event names, in perf's spellings.
#pragma once

#include "events/event_spec.h"

// Appends the events of one -e option.
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
