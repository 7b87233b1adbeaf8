// SPDX-License-Identifier: GPL-3.0-or-later
// What lay at a data address. A process's data space has all of its mappings, executable or not.
// The contents of each is its name: the path of a file, or "[heap]", "[stack]", "[anon]" and the
// like.
#pragma once

#include "perfdata/sideband.h"
#include "process/space.h"

// Equal names are one pointer into `names`. Without `names`, all files and all other anonymous
// memory than the stack have one name each. `was_found` says that the record comes from a
// list of mappings, and not from the kernel as it made one.
const struct space *data_space_map(struct space_pool *pool, GStringChunk *names,
                                   const struct space *data, const struct mmap_record *mmap,
                                   bool was_found);
// Takes out the files that a new mapping shows to have gone. It needs their names.
const struct space *data_space_drop_covered(struct space_pool *pool, const struct space *data,
                                            const struct space *code,
                                            const struct mmap_record *mmap);
// Or NULL. The stack is taken to reach down to an address that will make it grow.
const struct mapping *data_space_find(const struct space *data, uint64_t address);

static inline bool data_is_anonymous(const struct mapping *mapping)
{
    return *(const char *)mapping->contents == '[';
}

// Where an anonymous mapping began when it was new. It is 0 if it may be a part that mprotect() or
// madvise() has split off another.
uint64_t data_first_start(const struct mapping *mapping);

// A file's variables lie beside its code. So they belong to one of two mappings in the space of
// executable ones: the last that starts at or below the address, or the next. Either may be NULL.
struct neighbours {
    const struct mapping *items[2];
};

struct neighbours files_around(const struct space *code, uint64_t address);
