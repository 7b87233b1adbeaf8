// SPDX-License-Identifier: GPL-3.0-or-later
// Maps a file piece by piece, so that its size does not count against our memory.
#pragma once

#include "perfdata/record.h"

struct windows;

// Borrows `fd`. With `has_helper`, another thread may do most of the kernel's work on the mappings.
struct windows *windows_new(int fd, uint64_t file_size, bool has_helper);
// All blocks must have been released.
void windows_free(struct windows *windows);

// Gives the bytes from `offset` on, enough for any record, and one hold on their block.
MUST_CHECK struct error *windows_map(struct windows *windows, uint64_t offset, struct cursor *bytes,
                                     struct block **block);
