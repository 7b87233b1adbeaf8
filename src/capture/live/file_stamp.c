// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/file_stamp.h"

#include "binaries/elf_file.h"
#include "capture/access.h"
#include "capture/identity.h"
#include "perfdata/sideband.h"

#include <sys/stat.h>

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

// By the inode's own time, since `cp -p` sets the other. One in the future is a file server's.
static bool has_changed_since(const struct stat *status, uint64_t time)
{
    int64_t age = capture_clock_now() - time;
    int64_t since_change = (int64_t)clock_now(CLOCK_REALTIME) - nanoseconds(status->st_ctim);
    return since_change >= 0 && since_change < age;
}

// 0 if the path no longer leads to the inode, which nobody can then overwrite by that name.
static uint32_t find_short_stamp(const struct mmap_record *mmap, uint64_t time, int opened)
{
    OWNED_FD fd = opened;
    uint32_t short_stamp = file_short_stamp(fd);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)mmap->inode)
        return 0;
    return time && has_changed_since(&status, time) ? SHORT_STAMP_LOST : short_stamp;
}

void file_stamp_mark(struct record *record)
{
    struct mmap_record mmap;
    if (!record->bytes || record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
        !mmap.inode)
        return;
    struct identity identity;
    memcpy(&identity, record->bytes + record->size - sizeof identity, sizeof identity);
    uint64_t short_stamp =
        find_short_stamp(&mmap, identity.time, file_open("/proc/%d/root%s", mmap.pid, mmap.path))
            ?: find_short_stamp(&mmap, identity.time, file_open("%s", mmap.path));
    mmap_record_set_generation(record, mmap.generation | short_stamp << SHORT_STAMP_SHIFT);
}
