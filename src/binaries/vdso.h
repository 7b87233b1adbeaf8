// SPDX-License-Identifier: GPL-3.0-or-later
// The vDSO has no file: its image comes from a note, a cache, or the running kernel.
#pragma once

#include "binaries/binary.h"

enum {
    VDSO_IMAGE_MAX = 48 << 10
};

// Returns a descriptor or -1. It needs the binary's lock.
int vdso_search(const struct binary *binary);
