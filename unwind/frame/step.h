// SPDX-License-Identifier: LGPL-3.0-or-later
// The general step: applies any rule to a frame, with all registers.
#pragma once

#include "unwind/frame/frame_state.h"

// A bit for each register that has a location other than LOCATION_SAME.
uint32_t rule_changed_registers(const struct rule *rule);

// Turns `frame` into its caller's and returns STOP_NONE, or says why not. `changed` is as above.
enum unspool_stop frame_step(struct frame_state *frame, const struct rule *rule, uint32_t changed);
