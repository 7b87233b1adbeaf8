// SPDX-License-Identifier: GPL-3.0-or-later
// What a file tells the dynamic loader.
#pragma once

#include "binaries/binaries.h"

struct linkage {
    bool is_known; // the file was found
    bool is_program, has_fixed_address;
    bool is_never_unloaded, calls_dlclose;
    char *soname;      // or NULL
    GPtrArray *needed; // names of libraries
};

// It lives as long as the binary. For one thread only.
const struct linkage *binary_linkage(struct binary *binary);
void linkage_free(struct linkage *linkage);
