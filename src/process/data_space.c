// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/data_space.h"

#include "process/mapped_file.h"

enum {
    STACK_ROOM = 128 << 20 // the kernel keeps at least this much free below the top of the stack
};

static const char *name_of(GStringChunk *names, const char *path)
{
    if (g_str_has_prefix(path, "[stack")) // or "[stack:TID]"
        return "[stack]";
    if (names && (path_is_file(path) || *path == '['))
        return g_string_chunk_insert_const(names, path);
    return path_is_file(path) ? "/" : "[anon]";
}

static bool is_loaded_as_code(const struct space *code, const struct mapping *file)
{
    struct neighbours around = files_around(code, file->end - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(around.items); i++) {
        if (around.items[i] && binary_has_path(around.items[i]->binary, file->contents))
            return true;
    }
    return false;
}

// The kernel does not tell of munmap(). But where other memory has come, a file has most likely
// gone whole, unless that is the loader's doing.
const struct space *data_space_drop_covered(struct space_pool *pool, const struct space *data,
                                            const struct space *code,
                                            const struct mmap_record *mmap)
{
    const struct mapping *ends[] = {space_find(data, mmap->start),
                                    space_find(data, mmap->start + mmap->size - 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        const struct mapping *old = ends[i];
        if (old && !data_is_anonymous(old) && !g_str_equal(old->contents, mmap->path) &&
            !is_loaded_as_code(code, old))
            data = space_unmap(pool, data, old->start, old->end);
    }
    return data;
}

// An anonymous mapping's offset counts from its first start, and a space keeps that so.
uint64_t data_first_start(const struct mapping *mapping)
{
    return mapping->start - mapping->offset;
}

const struct space *data_space_map(struct space_pool *pool, GStringChunk *names,
                                   const struct space *data, const struct mmap_record *mmap,
                                   bool was_found)
{
    struct mapping fresh = {mmap->start, mmap->start + mmap->size, mmap->offset,
                            .contents = name_of(names, mmap->path)};
    if (data_is_anonymous(&fresh)) {
        // A mapping is announced again when it changes its protection or joins a neighbour.
        const struct mapping *old = space_find(data, fresh.start);
        bool is_part = was_found || (old && data_is_anonymous(old) &&
                                     (!mmap->is_writable || !data_first_start(old)));
        fresh.offset = is_part ? fresh.start : 0;
    }
    return space_map(pool, data, &fresh);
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
