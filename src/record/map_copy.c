// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/map_copy.h"

#include "base/clock.h"
#include "symbols/jit/code.h"

#include <inttypes.h>
#include <unistd.h>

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

static void append_range(GString *text, int fd, off_t start, off_t end)
{
    char buffer[64 << 10];
    for (ssize_t size;
         start < end &&
         (size = pread(fd, buffer, MIN(end - start, (off_t)sizeof buffer), start)) > 0;
         start += size)
        g_string_append_len(text, buffer, size);
}

GString *map_copy_look(struct map_copy *copy, int original, bool is_last)
{
    uint64_t previous_look = copy->looked_at, now = clock_now(CLOCK_MONOTONIC);
    struct stat status;
    if (fstat(original, &status) != 0)
        return NULL;
    copy->looked_at = now;
    if (was_rewritten(copy, original, &status)) {
        copy->copied = copy->seen = 0;
        copy->is_buffered = true;
    }
    if (status.st_size == (is_last ? copy->copied : copy->seen))
        return NULL;

    // What was kept back may be as old as the write before.
    GString *text = g_string_new(NULL);
    g_string_printf(text, JIT_MAP_STAMP "%" PRIx64 " %" PRIx64 " \n",
                    copy->is_buffered ? copy->grew_after : previous_look,
                    latest_write(&status, previous_look));
    size_t stamp_size = text->len;
    append_range(text, original, copy->copied, status.st_size);
    size_t whole = (char *)memrchr(text->str, '\n', text->len) + 1 - text->str;
    copy->is_buffered |= whole < text->len;
    g_string_truncate(text, is_last ? text->len : whole);
    copy->inode = status.st_ino;
    copy->seen = status.st_size;
    copy->copied += text->len - stamp_size;
    read_tail(original, copy->copied, copy->tail, sizeof copy->tail);
    if (text->len == stamp_size) {
        g_string_free(text, true);
        return NULL;
    }
    copy->grew_after = previous_look;
    return text;
}
