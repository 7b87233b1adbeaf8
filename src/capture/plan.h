// SPDX-License-Identifier: GPL-3.0-or-later
// Turns what the user asked for into the attributes that the kernel is given.
#pragma once

#include "capture/access.h"
#include "capture/options.h"
#include "events/parse.h"

// Chooses the default event if none was named, and completes every event's attributes.
// Says on standard error where the system gives less than was asked for.
MUST_CHECK struct error *plan_events(const struct capture_options *options,
                                     const struct access *access, struct event_list *events);
// Fails, with the reason, unless this user can sample the event in a program of their own.
MUST_CHECK struct error *plan_check_event(const struct event_spec *spec,
                                          const struct access *access);
// Asks for the records that describe processes and mappings.
void plan_add_sideband(struct perf_event_attr *attr, const struct capture_options *options,
                       const struct event_list *events, const struct access *access);
// Whether samples hold data addresses, so that every mapping matters.
bool plan_keeps_data(const struct capture_options *options, const struct event_list *events);
