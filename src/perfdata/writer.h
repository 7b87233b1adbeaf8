// SPDX-License-Identifier: GPL-3.0-or-later
// Writes perf.data, in file or pipe mode, compressed or not. After each flush, what has been
// written is a good recording.
#pragma once

#include "base/guard.h"
#include "perfdata/describe.h"

struct destination {
    int fd;
    const char *name; // for messages
    bool is_pipe;     // it cannot be written twice in one place
    // Optional. Asked after each second in which a pipe has taken nothing.
    bool (*gives_up)(void *context);
    void *context;
};

struct writer;

// Writes the header. Borrows all that the arguments point to.
MUST_CHECK struct error *writer_open(const struct destination *destination,
                                     const struct description *description, struct writer **result);
void writer_free(struct writer *writer);
DEFINE_OWNED(writer)

// Append whole records to this, in time order.
GByteArray *writer_records(struct writer *writer);
MUST_CHECK struct error *writer_flush(struct writer *writer);
// Flushes if enough has gathered.
MUST_CHECK struct error *writer_relieve(struct writer *writer);
// Only a recording that `is_whole` gets its NOTE_END.
MUST_CHECK struct error *writer_finish(struct writer *writer, bool is_whole);
uint64_t writer_size(const struct writer *writer);
