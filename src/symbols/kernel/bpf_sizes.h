// SPDX-License-Identifier: GPL-3.0-or-later
// The sizes of the BPF functions in the running kernel, which its list of symbols leaves out.
#pragma once

#include "base/idmap.h"

// Adds each function's size under its address. Without CAP_SYS_ADMIN there are none.
void bpf_sizes_read(struct idmap *sizes);
