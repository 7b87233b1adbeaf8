// SPDX-License-Identifier: GPL-3.0-or-later
// The fields that end every record of ours but a sample. All events have the same.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define IDENTITY_FIELDS \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct identity {
    int32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
    uint64_t id;
};
