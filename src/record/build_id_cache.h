// SPDX-License-Identifier: GPL-3.0-or-later
// Copies sampled binaries to the cache, with all their debug information, on a thread of its own.
// What it cannot keep costs a warning.
#pragma once

#include "binaries/binaries.h"

struct file_keeper;

struct file_keeper *file_keeper_new(void);
// Waits for the copies that were asked for.
void file_keeper_free(struct file_keeper *keeper);

// The binary must have been claimed, and will be released.
void file_keeper_add(struct file_keeper *keeper, struct binary *binary);
