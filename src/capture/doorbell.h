// SPDX-License-Identifier: GPL-3.0-or-later
// Wakes the reader of the rings when the target maps code. The rings themselves wake it only when
// they are a quarter full, since a wake-up for each sample would slow the target down.
//
// It is an event with a ring of one page, whose records nobody reads. The recording is whole
// without it, so what cannot be opened is left out.
#pragma once

#include "capture/ring.h"

// Zero has no rings, and never wakes anybody.
struct doorbell {
    ring_list rings;
    number_list events;
    bool is_muted;
};

void doorbell_open(struct doorbell *bell, const number_list *cpus);
// Listens to a thread, or with -1 to all. It inherits and starts as the `sampled` event does.
void doorbell_add(struct doorbell *bell, int32_t tid, const struct perf_event_attr *sampled);
void doorbell_close(struct doorbell *bell);

// Returns whether it has rung since the last call.
bool doorbell_answer(struct doorbell *bell);
// While it is muted, mapping costs the target no wake-up.
void doorbell_mute(struct doorbell *bell, bool is_muted);
