// SPDX-License-Identifier: GPL-3.0-or-later
// The PMUs in sysfs, and events written as pmu/term=value/.
// As in perf, $SYSFS_PATH stands in for /sys.
#pragma once

#include "events/event_spec.h"
#include "events/generic.h"

bool pmu_exists(const char *pmu);
// The PMUs of the kinds of core, on a CPU that has several kinds; otherwise none.
GStrv pmu_hybrid_cores(void);
// The first PMU that has an event of this name, or NULL.
char *pmu_find_owner(const char *event);
void pmu_list(event_visitor *visit, void *context);

// Makes a raw or generic event one of this PMU.
void pmu_bind(const char *pmu, struct event_spec *spec);
// Applies a list such as "event=0x3c,edge,period=1000". With a NULL `pmu`, only the terms that
// every event has are known.
MUST_CHECK struct error *pmu_apply_terms(const char *pmu, const char *terms,
                                         struct event_spec *spec);
// Parses rNNN.
bool pmu_parse_raw(const char *text, struct perf_event_attr *attr);
