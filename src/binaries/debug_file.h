// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the separate files that hold a binary's debug information. Each call gives a descriptor of
// the caller's own, or -1. Safe from any thread.
#pragma once

#include "binaries/binaries.h"

int binary_open_debug(struct binary *binary, bool may_download);
// The same, and sets `*is_elsewhere` if the file is neither the system's nor in a cache.
int debug_file_search(struct binary *binary, bool may_download, bool *is_elsewhere);

// The file into which dwz moved what `binary` shares with others.
int binary_open_supplement(struct binary *binary, const char *path, const struct build_id *id);

// A .dwo file, as a unit of a binary's debug information describes it.
struct split_file {
    uint64_t id;
    const char *name;
    const char *compiled_in; // or NULL
    const char *named_in;    // the directory of the file that holds the unit
};

int binary_open_split_file(struct binary *binary, const struct split_file *file);
// Its name in caches and bundles, under the binary's key.
char *split_file_part(const struct split_file *file);

#define SPLIT_PACKAGE_PART "dwp"
// The binary's .dwp file, if it holds that unit.
int binary_open_split_package(struct binary *binary, const struct split_file *file);
