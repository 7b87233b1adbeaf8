// SPDX-License-Identifier: GPL-3.0-or-later
// Copies, in memory, of files that were mapped lately and may be gone before a sample needs them.
// To hold the files open instead would keep their mounts busy and their disk space taken.
#pragma once

#include "base/guard.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    EARLY_COPY_MAX = 64 << 20
};

// Safe from any thread. The oldest copies make room for new ones.
struct early_copies;

struct early_copies *early_copies_new(void);
void early_copies_free(struct early_copies *copies);

struct early_copy {
    GBytes *bytes;         // NULL if the file needs no copy, or if none could be made
    int32_t failed_in_pid; // in that case
    bool spares_original;  // even to open it for a moment could make an umount fail
};

// Takes over the bytes.
void early_copies_put(struct early_copies *copies, const char *name, struct early_copy fresh);
bool early_copies_spare_original(struct early_copies *copies, const char *name);
// Whether there is nothing to gain from looking at the file as this process has it.
bool early_copies_know(struct early_copies *copies, const char *name, int32_t pid);
// A descriptor, or -1.
int early_copies_open(struct early_copies *copies, const char *name);
