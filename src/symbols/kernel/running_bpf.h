// SPDX-License-Identifier: GPL-3.0-or-later
// The BPF functions in the running kernel. Its list of symbols has neither their sizes nor their
// ages, and it tells only a recording of whole CPUs what other processes load and unload.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

// Times are by CLOCK_MONOTONIC.
struct bpf_function {
    uint64_t start, end, load_time;
    uint32_t program;
};

// Zero is the state before the first look. Without CAP_SYS_ADMIN it stays empty.
struct running_bpf {
    VEC(struct bpf_function) functions; // by address
    uint32_t last_program;
    uint64_t looked_at;
};

void running_bpf_clear(struct running_bpf *bpf);
// Finds a function that was loaded before `time` and was still there afterwards.
bool running_bpf_find(struct running_bpf *bpf, uint64_t address, uint64_t time,
                      struct bpf_function *function);
bool bpf_function_is_loaded(const struct bpf_function *function);
