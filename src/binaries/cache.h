// SPDX-License-Identifier: GPL-3.0-or-later
// Where files are kept by build id: our cache, perf's, and bundles, which have perf's layout.
#pragma once

#include "base/build_id.h"
#include "base/output.h"

// A `part` is "elf", "elf-VARIANT", "debug", "dwo-ID", "dwp", "vdso", "kallsyms", "map", "jitdump",
// or what can be made again:
#define CACHE_DERIVED_PREFIX "derived-"

// Looks under `symfs` if that is set, and else in both caches. Returns a descriptor or -1.
int cache_open(const char *symfs, const struct build_id *key, const char *part);
// Only in ours, where no binary changes in place. perf's entries are links to the originals.
int cache_open_own(const struct build_id *key, const char *part);
int cache_open_perfs(const struct build_id *key, const char *part);
// "ROOT/.build-id/ab/cdef"
char *build_id_path(const char *root, const struct build_id *key);
// In bytes; 0 if the cache is off.
uint64_t cache_bound(void);
// Fails if we are root, and should write to a user's cache but cannot.
MUST_CHECK struct error *cache_check_sharing(void);

// Starts an entry of our cache that will have `size` bytes. Leaves `*result` NULL if the cache is
// off, or if it has the entry, which it then marks as just used.
MUST_CHECK struct error *cache_begin(const struct build_id *key, const char *part, uint64_t size,
                                     struct output **result);
// The same, and copies a file into the entry, which is then ready to be committed.
MUST_CHECK struct error *cache_begin_copy(const struct build_id *key, const char *part, int fd,
                                          struct output **result);
// Copies a file into our cache, unless it is there.
MUST_CHECK struct error *cache_store(const struct build_id *key, const char *part, int fd);
// An entry's own time is that of its last use, so the original's goes into an extended attribute,
// where the file system has those. Times are in nanoseconds since 1970, and 0 is unknown.
void cache_note_build_time(const struct build_id *key, const char *part, int original,
                           int64_t time);
int64_t cache_build_time(int entry);
// Opens an entry for a copy of `original` that will grow, creating it if need be. Gives -1 if that
// fails or the cache is off.
int cache_create(const struct build_id *key, const char *part, int original);
// Removes entries until the cache is within its bound: derived ones first, and then by age.
void cache_trim(void);
