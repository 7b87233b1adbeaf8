// SPDX-License-Identifier: GPL-3.0-or-later
// Where files are kept by build id: our cache, perf's, and bundles, which have perf's layout.
#pragma once

#include "base/build_id.h"
#include "base/output.h"

// A `part` is "elf", "debug", "vdso", "kallsyms", "map", "jitdump", or what can be made again:
#define CACHE_DERIVED_PREFIX "derived-"

// Looks under `symfs` if that is set, and else in both caches. Returns a descriptor or -1.
int cache_open(const char *symfs, const struct build_id *key, const char *part);
// "ROOT/.build-id/ab/cdef"
char *build_id_path(const char *root, const struct build_id *key);

// Starts an entry of our cache that will have `size` bytes. Leaves `*result` NULL if the cache is
// off, or if it has the entry, which it then marks as just used.
MUST_CHECK struct error *cache_begin(const struct build_id *key, const char *part, uint64_t size,
                                     struct output **result);
// Copies a file into our cache, unless it is there.
MUST_CHECK struct error *cache_store(const struct build_id *key, const char *part, int fd);
// Opens an entry for writing, creating it if need be. Gives -1 if that fails or the cache is off.
int cache_create(const struct build_id *key, const char *part);
// Removes entries until the cache is within its bound: derived ones first, and then by age.
void cache_trim(void);
