// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/map_copy.h"

#include "base/clock.h"
#include "symbols/jit/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PIECE = 64 << 10 // a map may have gigabytes
};

static size_t read_tail(int fd, off_t end, char *tail, size_t capacity)
{
    size_t size = MIN((size_t)end, capacity);
    return MAX(pread(fd, tail, size, end - size), 0);
}

// Some runtimes write their map anew each time.
static bool was_rewritten(const struct map_copy *copy, int fd, const struct stat *status)
{
    char tail[sizeof copy->tail];
    return copy->copied &&
           (status->st_ino != copy->inode || status->st_size < copy->copied ||
            memcmp(tail, copy->tail, read_tail(fd, copy->copied, tail, sizeof tail)) != 0);
}

// The file's own time is often closer than that of the look.
static uint64_t latest_write(const struct stat *status, uint64_t previous_look)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    int64_t age = file_time_age(status->st_mtim) - 2 * file_time_tick();
    return age > 0 && (uint64_t)age < now - previous_look ? now - age : now;
}

// The end of the last whole line in the range, or its start.
static off_t find_end_of_lines(int fd, off_t start, off_t end)
{
    char buffer[PIECE];
    while (start < end) {
        ssize_t size = MIN(end - start, PIECE);
        end -= size;
        if (pread(fd, buffer, size, end) != size)
            break;
        const char *newline = memrchr(buffer, '\n', size);
        if (newline)
            return end + (newline + 1 - buffer);
    }
    return start;
}

bool map_copy_look(struct map_copy *copy, int original, bool is_last, struct map_lines *lines)
{
    uint64_t previous_look = copy->looked_at, now = clock_now(CLOCK_MONOTONIC);
    struct stat status;
    if (fstat(original, &status) != 0)
        return false;
    copy->looked_at = now;
    if (was_rewritten(copy, original, &status)) {
        copy->copied = copy->seen = 0;
        copy->is_buffered = true;
    }
    if (status.st_size == (is_last ? copy->copied : copy->seen))
        return false;

    off_t end =
        is_last ? status.st_size : find_end_of_lines(original, copy->copied, status.st_size);
    // What was kept back may be as old as the write before.
    *lines =
        (struct map_lines){copy->copied, end, copy->is_buffered ? copy->grew_after : previous_look,
                           latest_write(&status, previous_look)};
    copy->is_buffered |= end < status.st_size;
    copy->inode = status.st_ino;
    copy->seen = status.st_size;
    copy->copied = end;
    read_tail(original, copy->copied, copy->tail, sizeof copy->tail);
    if (lines->start == lines->end)
        return false;
    copy->grew_after = previous_look;
    return true;
}

static bool write_all(int fd, const char *bytes, ssize_t size)
{
    ssize_t written;
    for (; size && (written = write(fd, bytes, size)) > 0; size -= written)
        bytes += written;
    return !size;
}

bool map_lines_append(const struct map_lines *lines, int original, int target, off_t *target_size)
{
    char buffer[PIECE];
    int stamp_size = snprintf(buffer, sizeof buffer, JIT_MAP_STAMP "%" PRIx64 " %" PRIx64 " \n",
                              lines->earliest, lines->latest);
    if (!write_all(target, buffer, stamp_size))
        return false;
    for (off_t at = lines->start; at < lines->end; at += PIECE) {
        ssize_t size = MIN(lines->end - at, PIECE);
        // The original is being written anew, which the next look will find.
        if (pread(original, buffer, size, at) != size)
            return true;
        if (!write_all(target, buffer, size))
            return false;
    }
    *target_size += stamp_size + lines->end - lines->start;
    return true;
}
