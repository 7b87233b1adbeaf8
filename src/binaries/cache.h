// SPDX-License-Identifier: GPL-3.0-or-later
// Where files are kept by build id: our cache, perf's, and bundles, which have perf's layout.
#pragma once

#include "base/build_id.h"
#include "base/error.h"

// A `part` is "elf", "debug", "vdso", "kallsyms", "map" or "jitdump".

// Looks under `symfs` if that is set, and else in both caches. Returns a descriptor or -1.
int cache_open(const char *symfs, const struct build_id *key, const char *part);
// "ROOT/.build-id/ab/cdef"
char *build_id_path(const char *root, const struct build_id *key);

// Copies a file into our cache, unless it is there, and marks it as just used.
MUST_CHECK struct error *cache_store(const struct build_id *key, const char *part, int fd);
// Opens an entry for writing, creating it if need be. Gives -1 if that fails or the cache is off.
int cache_create(const struct build_id *key, const char *part);
// Removes the entries used longest ago until the cache is within its bound.
void cache_trim(void);
