// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/data_space.h"

#include "process/mapped_file.h"

enum {
    STACK_ROOM = 128 << 20 // the kernel keeps at least this much free below the top of the stack
};

const struct space *data_space_map(struct space_pool *pool, GStringChunk *names,
                                   const struct space *data, const struct mmap_record *mmap)
{
    bool is_file = *mmap->path != '[' && file_of_mmap(mmap, &(struct file_identity){0});
    const char *name = g_str_has_prefix(mmap->path, "[stack") ? "[stack]" // or "[stack:TID]"
                       : is_file || *mmap->path == '['        ? mmap->path
                                                              : "[anon]";
    return space_map(pool, data,
                     &(struct mapping){mmap->start, mmap->start + mmap->size,
                                       is_file ? mmap->offset : 0,
                                       .contents = g_string_chunk_insert_const(names, name)});
}

const struct mapping *data_space_find(const struct space *data, uint64_t address)
{
    const struct mapping *next = space_find_first(data, address, UINT64_MAX);
    if (!next || next->start <= address)
        return next;
    return next->end - address <= STACK_ROOM && g_str_equal(next->contents, "[stack]") ? next
                                                                                       : NULL;
}

static const struct mapping *if_file(const struct mapping *mapping)
{
    return mapping && !mapping_is_generated(mapping) && !binary_is_vdso(mapping->binary) ? mapping
                                                                                         : NULL;
}

struct neighbours files_around(const struct space *code, uint64_t address)
{
    const struct mapping *below = space_find_last(code, address);
    const struct mapping *above = space_find_first(code, below ? below->end : 0, UINT64_MAX);
    return (struct neighbours){{if_file(below), if_file(above)}};
}
