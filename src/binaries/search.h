// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the very file that was mapped, or none.
#pragma once

#include "binaries/binary.h"

// What was wrong with the file at the recorded path, if there was one.
struct obstacle {
    char *mismatch; // how it differed
    int errnum;     // why it could not be opened
};

// The rest return a descriptor or -1. These need the binary's lock. `obstacle` may be NULL.
int binary_search(struct binary *binary, struct obstacle *obstacle);
int binary_search_locally(struct binary *binary, struct obstacle *obstacle);
int binary_search_path(struct binary *binary, struct obstacle *obstacle);
int binary_search_own_cache(struct binary *binary);
// Reaches files that are deleted, in memory, or in another mount namespace.
int binary_search_process(struct binary *binary);
// Whether a file that one of those gave is the recorded one even now.
bool binary_is_still(struct binary *binary, int fd);
