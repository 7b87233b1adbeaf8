// SPDX-License-Identifier: GPL-3.0-or-later
// A runtime whose generated x86-64 code keeps no frame pointer, and how to tell that as it runs.
// To add one, write a file in this folder, and list it here, in code_copy.c and in src/local.am.
#pragma once

#include "capture/live/probe.h"
#include "perfdata/code_trailer.h"

// A quirk has a byte of state for each process. That starts as 0, and a fork passes it on.
struct jit_quirk {
    // Both return the new state. The first takes each new executable mapping.
    uint8_t (*see_mapping)(uint8_t state, const struct probe *probe, const struct mapping *mapping);
    // Optional. Takes each sampled address in generated code.
    uint8_t (*see_sample)(uint8_t state, const struct probe *probe, const struct mapping *mapping,
                          uint64_t address);
    // A set of enum jit_frames.
    uint8_t (*frames)(uint8_t state);
};

extern const struct jit_quirk jit_quirk_cpython;
extern const struct jit_quirk jit_quirk_hotspot;
