// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/input.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    PIPE_SIZE = 1 << 20
};

struct error *input_open(struct input *input, const char *path, unsigned threads)
{
    bool is_stdin = g_str_equal(path, "-");
    *input = (struct input){.fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)};
    struct stat status;
    if (input->fd < 0 && errno == ENOENT)
        return error_new("no such file; make one with 'unspool record', or name one with -i");
    if (input->fd < 0 && errno == EACCES)
        return error_new("permission denied; a recording is private to the user who made it");
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_from_errno(errno, "cannot open it");
    if (S_ISDIR(status.st_mode))
        return error_new("it is a directory; those of 'perf record --threads' are not supported, "
                         "so record without that option");
    if (isatty(input->fd))
        return error_new("it is a terminal; pipe a recording in, or name a file with -i");
    input->is_file = S_ISREG(status.st_mode);
    struct statx birth;
    if (statx(input->fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth) == 0 &&
        (birth.stx_mask & STATX_BTIME))
        input->created_at =
            nanoseconds_of((struct timespec){birth.stx_btime.tv_sec, birth.stx_btime.tv_nsec});
    input->written_at =
        input->is_file ? nanoseconds_of(status.st_mtim) : (int64_t)clock_now(CLOCK_REALTIME);
    input->file_size = status.st_size;
    if (input->is_file)
        input->windows = windows_new(input->fd, input->file_size, threads > 1);
    if (S_ISFIFO(status.st_mode))
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return NULL;
}

void input_close(struct input *input)
{
    buffer_clear(&input->buffer);
    g_clear_pointer(&input->windows, windows_free);
    fd_cleanup(&input->fd);
}

static struct error *map_window(struct input *input)
{
    uint64_t offset = input_offset(input);
    struct block *previous = input->buffer.block;
    TRY(windows_map(input->windows, offset, &input->buffer.unread, &input->buffer.block));
    if (previous)
        block_release(previous);
    input->end_offset = offset + cursor_left(&input->buffer.unread);
    return NULL;
}

struct error *input_fill(struct input *input, size_t size)
{
    while (cursor_left(&input->buffer.unread) < size) {
        if (input->is_file)
            return input->end_offset < input->file_size ? map_window(input) : NULL;
        size_t room;
        uint8_t *bytes = buffer_room(&input->buffer, &room);
        ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, bytes, room));
        if (count <= 0)
            return count < 0 ? error_from_errno(errno, "cannot read it") : NULL;
        buffer_grow(&input->buffer, count);
        input->end_offset += count;
    }
    return NULL;
}

static struct error *advance(struct input *input, uint64_t size, GByteArray *kept)
{
    while (size) {
        TRY(input_fill(input, 1));
        size_t step = MIN(size, cursor_left(&input->buffer.unread));
        if (!step)
            break;
        const uint8_t *bytes = cursor_take(&input->buffer.unread, step);
        if (kept)
            g_byte_array_append(kept, bytes, step);
        size -= step;
    }
    return NULL;
}

struct error *input_skip(struct input *input, uint64_t size)
{
    return advance(input, size, NULL);
}

struct error *input_read(struct input *input, uint64_t size, GByteArray *bytes)
{
    return advance(input, size, bytes);
}

struct error *input_seek(struct input *input, uint64_t offset)
{
    if (offset >= input_offset(input) && (!input->is_file || offset <= input->end_offset))
        return input_skip(input, offset - input_offset(input));
    if (!input->is_file)
        return error_new("its parts are out of order, so it cannot be read from a pipe; "
                         "name the file with -i");
    input->buffer.unread = cursor_over(NULL, 0);
    input->end_offset = MIN(offset, input->file_size);
    return NULL;
}
