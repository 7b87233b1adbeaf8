// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/writer.h"

#include "base/bytes.h"
#include "perfdata/note.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <zstd.h>

enum {
    FLUSH_SIZE = 512 << 10,
    STALL_MILLISECONDS = 1000,
};

struct writer {
    struct destination destination;
    struct description description;
    struct file_header header;
    GByteArray *records, *compressed;
    ZSTD_CCtx *compressor; // or NULL
    uint64_t size;
};

static struct error *refuse(const struct writer *writer)
{
    return error_from_errno(errno, "cannot write %s", writer->destination.name);
}

// Afterwards PIPE_BUF bytes can be written without blocking. O_NONBLOCK would allow more, but would
// also apply to all other processes that share the descriptor.
static struct error *await_room(const struct destination *destination)
{
    struct pollfd room = {.fd = destination->fd, .events = POLLOUT};
    while (poll(&room, 1, STALL_MILLISECONDS) == 0) {
        if (destination->gives_up(destination->context))
            return error_new("interrupted while nothing was reading %s; the recording is cut short",
                             destination->name);
    }
    return NULL;
}

// Empties the array.
static struct error *write_out(struct writer *writer, GByteArray *bytes)
{
    for (size_t done = 0; done < bytes->len;) {
        size_t size = bytes->len - done;
        if (writer->destination.is_pipe && writer->destination.gives_up) {
            TRY(await_room(&writer->destination));
            size = MIN(size, PIPE_BUF);
        }
        ssize_t written = write(writer->destination.fd, bytes->data + done, size);
        if (written < 0 && errno != EINTR)
            return refuse(writer);
        done += MAX(written, 0);
    }
    writer->size += bytes->len;
    g_byte_array_set_size(bytes, 0);
    return NULL;
}

static struct error *update_header(const struct writer *writer)
{
    if (!writer->destination.is_pipe &&
        pwrite(writer->destination.fd, &writer->header, sizeof writer->header, 0) < 0)
        return refuse(writer);
    return NULL;
}

static struct error *write_data(struct writer *writer, GByteArray *bytes)
{
    TRY(write_out(writer, bytes));
    writer->header.data.size = writer->size - writer->header.data.offset;
    return update_header(writer);
}

struct error *writer_open(const struct destination *destination,
                          const struct description *description, struct writer **result)
{
    OWNED(writer) *writer = g_new0(struct writer, 1);
    writer->destination = *destination;
    writer->description = *description;
    writer->records = g_byte_array_new();
    writer->compressed = g_byte_array_new();
    if (description->is_compressed) {
        writer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    }
    if (destination->is_pipe)
        TRY(describe_pipe(description, writer->records));
    else
        describe_file(description, &writer->header, writer->records);
    describe_in_notes(description, writer->records);
    TRY(write_data(writer, writer->records));
    *result = g_steal_pointer(&writer);
    return NULL;
}

void writer_free(struct writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    g_byte_array_unref(writer->records);
    g_byte_array_unref(writer->compressed);
    g_free(writer);
}

GByteArray *writer_records(struct writer *writer)
{
    return writer->records;
}

// As in perf, all records form one zstd stream that never ends. It is flushed after each piece.
static struct error *compress_records(struct writer *writer)
{
    uint8_t piece[ZSTD_COMPRESSBOUND(COMPRESSION_PIECE)];
    for (size_t done = 0; done < writer->records->len; done += COMPRESSION_PIECE) {
        ZSTD_inBuffer in = {writer->records->data + done,
                            MIN(writer->records->len - done, COMPRESSION_PIECE), 0};
        ZSTD_outBuffer out = {piece, sizeof piece, 0};
        size_t left = ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush);
        if (left)
            return error_new("cannot compress: %s", ZSTD_getErrorName(left));
        size_t start = record_begin(writer->compressed, RECORD_COMPRESSED, 0);
        bytes_put(writer->compressed, piece, out.pos);
        record_end(writer->compressed, start);
    }
    g_byte_array_set_size(writer->records, 0);
    return NULL;
}

struct error *writer_flush(struct writer *writer)
{
    if (!writer->records->len)
        return NULL;
    if (writer->compressor)
        TRY(compress_records(writer));
    GByteArray *bytes = writer->compressor ? writer->compressed : writer->records;
    record_end(bytes, record_begin(bytes, RECORD_FINISHED_ROUND, 0));
    return write_data(writer, bytes);
}

struct error *writer_relieve(struct writer *writer)
{
    return writer->records->len >= FLUSH_SIZE ? writer_flush(writer) : NULL;
}

struct error *writer_finish(struct writer *writer, bool is_whole)
{
    describe_in_notes(&writer->description, writer->records); // a pipe may have told names late
    if (is_whole)
        note_append(writer->records, NOTE_END, 0, "", 0);
    TRY(writer_flush(writer));
    if (writer->destination.is_pipe)
        return NULL;
    describe_features(&writer->description, &writer->header, writer->records);
    TRY(write_out(writer, writer->records));
    return update_header(writer);
}

uint64_t writer_size(const struct writer *writer)
{
    return writer->size;
}
