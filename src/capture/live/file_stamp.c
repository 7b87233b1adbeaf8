// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/file_stamp.h"

#include "base/procfs.h"
#include "binaries/elf_file.h"
#include "binaries/variant.h"
#include "capture/access.h"
#include "capture/identity.h"
#include "perfdata/sideband.h"

#include <sys/stat.h>

// By the inode's own time, since `cp -p` sets the other. One in the future is a file server's.
// With a `margin`, also if it was changed so many nanoseconds before.
static bool has_changed_since(const struct stat *status, uint64_t time, int64_t margin)
{
    int64_t age = capture_clock_now() - time, since_change = file_time_age(status->st_ctim);
    return time && since_change >= 0 && since_change < age + margin;
}

static char *link_to_mapping(const struct mmap_record *mmap)
{
    return proc_mapping_link(mmap->pid, mmap->start, mmap->start + mmap->size);
}

// A file's time cannot tell a change just before the mapping from one just after. But for as long
// as the mapping lasts, it is of what the file holds.
static bool may_have_changed(const struct mmap_record *mmap, const struct stat *status,
                             uint64_t time)
{
    if (has_changed_since(status, time, 0))
        return true;
    if (!mmap->is_executable || !has_changed_since(status, time, file_time_tick()))
        return false;
    g_autofree char *link = link_to_mapping(mmap);
    return readlink(link, &(char){0}, 1) <= 0;
}

// 0 if the path no longer leads to the inode, which nobody can then overwrite by that name.
static uint32_t find_short_stamp(const struct mmap_record *mmap, uint64_t time, int opened)
{
    OWNED_FD fd = opened;
    uint32_t short_stamp = file_short_stamp(fd);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)mmap->inode)
        return 0;
    // It was deleted just now. That has set the inode's time, though its bytes are the same.
    if (status.st_nlink == 0)
        return 0;
    return may_have_changed(mmap, &status, time) ? SHORT_STAMP_LOST : short_stamp;
}

bool file_has_rested(const char *path, uint64_t inode, uint64_t time)
{
    struct stat status;
    return stat(path, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode &&
           !has_changed_since(&status, time, file_time_tick());
}

static uint64_t time_of(const struct record *record)
{
    struct identity identity;
    memcpy(&identity, record->bytes + record->size - sizeof identity, sizeof identity);
    return identity.time;
}

enum {
    KNOWN_VARIANTS_MAX = 1 << 16,
    MAY_HAVE_TWIN = 1 << 24, // beside a variant
};

// Opens the file only the first time. Gives VARIANT_UNKNOWN if it has another build id.
static uint32_t variant_at(struct idmap *known, const char *path, const struct stat *status,
                           const struct build_id *id)
{
    uint64_t key = hash_pair(hash_pair(status->st_dev, status->st_ino),
                             hash_pair(status->st_size, nanoseconds_of(status->st_ctim)));
    uint32_t subkey;
    memcpy(&subkey, id->bytes, sizeof subkey);
    uint32_t variant = idmap_find(known, key, subkey);
    if (variant != NO_ID)
        return variant;
    OWNED_FD fd = file_if_build_id(file_open("%s", path), id);
    variant = file_variant(fd) | (file_may_have_twin(fd) ? MAY_HAVE_TWIN : 0);
    if (known->count == KNOWN_VARIANTS_MAX)
        idmap_clear(known);
    if (fd >= 0 && file_time_age(status->st_ctim) > file_time_tick())
        idmap_intern(known, key, subkey, variant);
    return variant;
}

static uint32_t find_variant(struct idmap *known, const struct mmap_record *mmap, uint64_t time)
{
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", mmap->pid, mmap->path);
    g_autofree char *mapped = link_to_mapping(mmap);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", mmap->pid);
    const char *const paths[] = {inside, mmap->path, mapped, program};
    uint32_t otherwise = VARIANT_UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct stat status;
        uint32_t variant = stat(paths[i], &status) == 0
                               ? variant_at(known, paths[i], &status, &mmap->build_id)
                               : VARIANT_UNKNOWN;
        bool is_in_use = paths[i] == mapped || paths[i] == program;
        if ((variant & MAY_HAVE_TWIN) && !is_in_use && has_changed_since(&status, time, 0))
            otherwise = VARIANT_LOST;
        else if (variant)
            return variant & ~MAY_HAVE_TWIN;
    }
    return otherwise;
}

void file_variant_mark(struct record *record, struct idmap *known)
{
    struct mmap_record mmap;
    if (mmap_record_parse(record, &mmap) && mmap.build_id.size && mmap.is_executable)
        mmap_record_set_variant(record, find_variant(known, &mmap, time_of(record)));
}

void file_stamp_mark(struct record *record)
{
    struct mmap_record mmap;
    if (!record->bytes || record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
        !mmap.inode)
        return;
    uint64_t time = time_of(record);
    uint64_t short_stamp =
        find_short_stamp(&mmap, time, file_open("/proc/%d/root%s", mmap.pid, mmap.path))
            ?: find_short_stamp(&mmap, time, file_open("%s", mmap.path));
    mmap_record_set_generation(record, mmap.generation | short_stamp << SHORT_STAMP_SHIFT);
}
