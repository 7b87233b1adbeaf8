// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/loss.h"

#include "binaries/linkage.h"

struct loaded_file {
    const struct mapping *mapping;
    const struct linkage *linkage;
    bool is_lasting;
};

typedef VEC(struct loaded_file) file_list;

static bool is_of_file(const struct mapping *mapping)
{
    return !mapping_is_generated(mapping) && !binary_is_vdso(mapping->binary);
}

// A file that cannot be found gives no names, so there is nothing to gain from doubting it.
static bool lasts(const struct loaded_file *file, GHashTable *needed)
{
    const struct linkage *linkage = file->linkage;
    const char *path = binary_path(file->mapping->binary), *slash = strrchr(path, '/');
    return !linkage->is_known || linkage->is_program || linkage->is_never_unloaded ||
           g_hash_table_contains(needed, linkage->soname
                                             ?: slash ? slash + 1
                                                      : path);
}

// The loader never unloads the program, or what that needs.
static void mark_lasting(file_list *files)
{
    enum {
        DEPTH_MAX = 32
    };
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(needed, "libc.so.6");
    bool has_found = true;
    for (int depth = 0; has_found && depth < DEPTH_MAX; depth++) {
        has_found = false;
        VEC_FOREACH(file, files) {
            if (file->is_lasting || !lasts(file, needed))
                continue;
            has_found = file->is_lasting = true;
            for (guint i = 0; i < file->linkage->needed->len; i++)
                g_hash_table_add(needed, file->linkage->needed->pdata[i]);
        }
    }
}

const struct space *space_without_unloadable(struct space_pool *pool, const struct space *space)
{
    CLEANUP(vec_cleanup) file_list files = {0};
    bool may_unload = false;
    SPACE_FOREACH(mapping, space) {
        if (!is_of_file(mapping))
            continue;
        const struct linkage *linkage = binary_linkage(mapping->binary);
        vec_push(&files, (struct loaded_file){mapping, .linkage = linkage});
        may_unload |= linkage->calls_dlclose || !linkage->is_known;
    }
    mark_lasting(&files);
    VEC_FOREACH(file, &files) {
        // glibc unloads its character set converters by itself.
        if (!file->is_lasting &&
            (may_unload || strstr(binary_path(file->mapping->binary), "/gconv/")))
            space = space_unmap(pool, space, file->mapping->start, file->mapping->end);
    }
    return space;
}

static bool has_fixed_address(const struct mapping *mapping)
{
    return is_of_file(mapping) && binary_linkage(mapping->binary)->has_fixed_address;
}

// With randomisation turned off, the kernel loads every program at one of these addresses.
static bool lacks_randomisation(const struct space *space)
{
    static const uint64_t bases[] = {0x555555554000, 0xaaaaaaaa0000, 0x56555000};
    for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
        const struct mapping *next = space_find_first(space, bases[i], UINT64_MAX);
        if (next && next->start - next->offset == bases[i])
            return true;
    }
    return false;
}

bool space_is_predictable(const struct space *space)
{
    SPACE_FOREACH(mapping, space) {
        if (has_fixed_address(mapping))
            return true;
    }
    return lacks_randomisation(space);
}

static bool is_witness(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(space, address);
    return mapping && !has_fixed_address(mapping) && address >> 32 != UINT32_MAX; // [vsyscall]
}

static bool holds_witness(const struct space *space, struct cursor words, size_t word_size)
{
    while (cursor_left(&words) >= word_size) {
        if (is_witness(space, word_size == 4 ? cursor_u32(&words) : cursor_u64(&words)))
            return true;
    }
    return false;
}

bool space_is_witnessed_by(const struct space *space, const struct sample *sample)
{
    size_t word_size = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
    return !lacks_randomisation(space) &&
           (is_witness(space, sample->ip) || holds_witness(space, sample->callchain, 8) ||
            holds_witness(space, sample->stack, word_size));
}
