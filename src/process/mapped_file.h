// SPDX-License-Identifier: GPL-3.0-or-later
// Which file the record of a mapping stands for.
#pragma once

#include "binaries/binaries.h"
#include "perfdata/sideband.h"

// Whether this path of a mapping stands for memory, or for a file that has no name any more.
bool path_is_transient(const char *path);
// Whether it stands for a file, and not for memory or the kernel's pages.
bool path_is_file(const char *path);
// The file behind an executable mapping. False for generated code.
bool file_of_mmap(const struct mmap_record *mmap, struct file_identity *identity);

// The build ids in a recording's header. Start with `recording` set and the rest zero.
struct listed_ids {
    const struct recording *recording;
    GHashTable *by_path; // NULL for a path that had several
    size_t count;        // of the recording's files that are in it
};

void listed_ids_clear(struct listed_ids *listed);
// Adds what the rest of the recording says of a file that was mapped at this time.
void listed_ids_complete(struct listed_ids *listed, uint64_t time, struct file_identity *identity);
