// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/loss.h"

#include "binaries/linkage.h"

// Where a 64-bit process has the mappings whose addresses are drawn at random.
#define RANDOM_START (UINT64_C(1) << 32)
#define RANDOM_END (UINT64_C(1) << 63)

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

static const struct space *without_unloadable(struct space_pool *pool, const struct space *space)
{
    CLEANUP(vec_cleanup) file_list files = {0};
    bool may_unload = false;
    SPACE_FOREACH(mapping, space) {
        if (!is_of_file(mapping))
            continue;
        const struct linkage *linkage = binary_linkage(mapping->binary);
        vec_push(&files, (struct loaded_file){mapping, .linkage = linkage});
        // A static program has its own dlclose(), which no table shows.
        may_unload |= linkage->calls_dlclose || !linkage->is_known ||
                      (linkage->is_program && !linkage->needed->len);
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

// A 32-bit process has too few random bits for two programs to miss each other.
static bool is_randomised(const struct space *space)
{
    enum {
        NEAR = 256 << 10
    };
    // With randomisation turned off, the kernel loads every program at one of these addresses, and
    // the loader or the vDSO just below one of those.
    static const uint64_t bases[] = {0x555555554000, 0xaaaaaaaa0000};
    static const uint64_t tops[] = {0x7ffff7fff000, 0xfffff8000000};
    for (size_t i = 0; i < G_N_ELEMENTS(bases); i++) {
        const struct mapping *next = space_find_first(space, bases[i], UINT64_MAX);
        if ((next && next->start - next->offset == bases[i]) ||
            space_find_first(space, tops[i] - NEAR, tops[i]))
            return false;
    }
    return space_find_first(space, RANDOM_START, RANDOM_END);
}

static bool has_fixed_code(const struct space *space)
{
    SPACE_FOREACH(mapping, space) {
        if (has_fixed_address(mapping))
            return true;
    }
    return false;
}

// Within execve(), the program is mapped before the loader and the vDSO.
static bool is_being_loaded(const struct space *space)
{
    const struct mapping *first = space_find_first(space, 0, UINT64_MAX);
    SPACE_FOREACH(mapping, space) {
        if (mapping->binary != first->binary)
            return false;
    }
    return true;
}

void doubt_update(struct doubt *doubt, const struct gaps *gaps, struct space_pool *pool,
                  const struct space **space)
{
    if (doubt->edges == gaps->edges && !gaps->end)
        return;
    if (*space != doubt->lasting)
        doubt->lasting = *space = without_unloadable(pool, *space);
    if (!doubt->earlier_space)
        doubt->earlier_edges = doubt->edges;
    if (!doubt->earlier_space ||
        (gaps->end && doubt->earlier_space != *space && is_being_loaded(doubt->earlier_space))) {
        doubt->earlier_space = *space;
        doubt->is_randomised = is_randomised(*space);
        doubt->is_predictable = !doubt->is_randomised || has_fixed_code(*space);
    }
    doubt->edges = gaps->edges;
    doubt->lacks_mappings = true;
}

bool space_is_witnessed_at(const struct space *space, uint64_t address)
{
    const struct mapping *mapping =
        address >= RANDOM_START && address < RANDOM_END ? space_find(space, address) : NULL;
    return mapping && !has_fixed_address(mapping);
}

static bool holds_witness(const struct space *space, struct cursor words)
{
    while (cursor_left(&words) >= sizeof(uint64_t)) {
        if (space_is_witnessed_at(space, cursor_u64(&words)))
            return true;
    }
    return false;
}

bool space_is_witnessed_by(const struct space *space, const struct sample *sample)
{
    return space_is_witnessed_at(space, sample->ip) || holds_witness(space, sample->callchain) ||
           holds_witness(space, sample->stack);
}

static bool is_witness(const struct doubt *doubt, const struct record *record)
{
    struct sample sample;
    return doubt->is_randomised && sample_parse(record, &sample) &&
           space_is_witnessed_by(doubt->earlier_space, &sample);
}

struct exec_doubt doubt_weigh_exec(struct doubt *doubt, const struct gaps *gaps,
                                   const struct record *record, bool is_survivor)
{
    if (!doubt->earlier_space || !record->event || record->type != PERF_RECORD_SAMPLE)
        return (struct exec_doubt){0};
    // Within a gap, a witness vouches only for the past: for the mappings that were made meanwhile.
    // If there are none, the search can wait for the chain, which makes it short.
    if ((!gaps->end || doubt->earlier_space != doubt->lasting) &&
        (is_survivor || is_witness(doubt, record)))
        doubt->earlier_space = gaps->end ? doubt->lasting : NULL;
    if (is_survivor || !doubt->earlier_space)
        return (struct exec_doubt){0};
    return (struct exec_doubt){HIDDEN_EXEC | (doubt->is_predictable ? HIDDEN_OVERLAP : 0),
                               doubt->is_randomised ? doubt->earlier_space : NULL};
}

struct exec_doubt undated_doubt_weigh(struct undated_doubt *undated, struct space_pool *pool,
                                      const struct space *space, const struct record *record)
{
    static const struct gaps endless = {.edges = 1, .end = UINT64_MAX};
    if (undated->space != space) {
        undated->space = space;
        doubt_update(&undated->doubt, &endless, pool, &space);
    }
    struct exec_doubt result = doubt_weigh_exec(&undated->doubt, &endless, record, false);
    if (result.hidden & HIDDEN_OVERLAP)
        result.hidden ^= HIDDEN_OVERLAP | UNDATED_OVERLAP;
    if (undated->doubt.lasting != undated->space)
        result.hidden |= UNDATED_UNLOAD;
    return result;
}

bool undated_doubt_is_grave(const struct undated_doubt *undated)
{
    return undated->doubt.lasting != undated->space ||
           (!undated->doubt.is_randomised && !is_being_loaded(undated->space));
}
