// SPDX-License-Identifier: GPL-3.0-or-later
// The sizes of the BPF functions in the running kernel, which its list of symbols leaves out.
#pragma once

#include "base/idmap.h"
#include "base/vec.h"

struct bpf_function {
    uint32_t size;
    uint64_t load_time; // by CLOCK_MONOTONIC
};

// Zero is empty.
struct bpf_sizes {
    struct idmap by_start;
    VEC(struct bpf_function) functions;
};

// Without CAP_SYS_ADMIN there are none.
void bpf_sizes_read(struct bpf_sizes *sizes);
void bpf_sizes_clear(struct bpf_sizes *sizes);
// 0 if no function starts there, or if it had not been loaded at that time.
uint32_t bpf_sizes_find(const struct bpf_sizes *sizes, uint64_t start, uint64_t time);
