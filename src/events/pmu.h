// SPDX-License-Identifier: GPL-3.0-or-later
// The PMUs in sysfs, and events written as pmu/term=value/.
// As in perf, $SYSFS_PATH stands in for /sys.
#pragma once

#include "events/event_spec.h"
#include "events/generic.h"

bool pmu_exists(const char *pmu);
// The text of a PMU's file, such as "swfilt" in "format"; or NULL.
char *pmu_read(const char *pmu, const char *folder, const char *name);
bool pmu_has(const char *pmu, const char *folder, const char *name);
uint32_t pmu_type(const char *pmu);
// Whether it belongs to a CPU core, and not to another device.
bool pmu_is_core(const char *pmu);
// Whether all cores of its kind are offline.
bool pmu_is_offline(const char *pmu);
// The PMU of each kind of core that is online.
GStrv pmu_cores(void);
// The first PMU that has an event of this name, or NULL.
char *pmu_find_owner(const char *event);
void pmu_list(event_visitor *visit, void *context);

// Makes a raw or generic event one of this PMU, and of the CPUs that have it.
void pmu_bind(const char *pmu, struct event_spec *spec);
// Applies a list such as "event=0x3c,edge,period=1000". With a NULL `pmu`, only the terms that
// every event has are known.
MUST_CHECK struct error *pmu_apply_terms(const char *pmu, const char *terms,
                                         struct event_spec *spec);
// Looks up the CPU maker's name in the tables for one kind of core, or with NULL in all.
bool pmu_encode_vendor(const char *core, const char *name, struct perf_event_attr *attr);
// Parses rNNN.
bool pmu_parse_raw(const char *text, struct perf_event_attr *attr);
