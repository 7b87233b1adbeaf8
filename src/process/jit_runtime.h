// SPDX-License-Identifier: GPL-3.0-or-later
// Which runtime generates a process's code, going by the files that it has mapped.
#pragma once

#include "process/space.h"

// Each overrules those before it, since it promises less about its frames.
enum jit_runtime {
    JIT_RUNTIME_UNKNOWN,
    JIT_RUNTIME_V8,      // every function that makes a call keeps a frame pointer
    JIT_RUNTIME_HOTSPOT, // every such function saves it, but only on request keeps one
};

enum jit_runtime jit_runtime_in(const struct mapping *mapping);
// This looks at every mapping.
enum jit_runtime jit_runtime_of(const struct space *space);
