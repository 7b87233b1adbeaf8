// SPDX-License-Identifier: GPL-3.0-or-later
// The bytes of a file or a pipe, front to back, through a window of bounded size.
#pragma once

#include "base/error.h"
#include "perfdata/buffer.h"
#include "perfdata/windows.h"

struct input {
    int fd;
    bool is_file;
    uint64_t file_size;
    int64_t created_at, written_at; // in nanoseconds since 1970
    uint64_t end_offset;            // where `buffer.unread` ends
    struct buffer buffer;
    struct windows *windows; // of a file
};

// "-" is standard input. The input must not move afterwards, and is to be closed even on failure.
MUST_CHECK struct error *input_open(struct input *input, const char *path, unsigned threads);
void input_close(struct input *input);

static inline uint64_t input_offset(const struct input *input)
{
    return input->end_offset - cursor_left(&input->buffer.unread);
}

// Makes `size` bytes, a record's worth at most, available in `buffer.unread`, or all that remain.
MUST_CHECK struct error *input_fill(struct input *input, size_t size);
// Moves forward, or to the end.
MUST_CHECK struct error *input_skip(struct input *input, uint64_t size);
// Moves forward, and appends what it passes to `bytes`.
MUST_CHECK struct error *input_read(struct input *input, uint64_t size, GByteArray *bytes);
// In a pipe, only forward.
MUST_CHECK struct error *input_seek(struct input *input, uint64_t offset);
