// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/inflater.h"

#include "perfdata/limits.h"

void inflater_feed(struct inflater *inflater, const struct record *compressed)
{
    struct cursor body = record_body(compressed);
    if (compressed->type == RECORD_COMPRESSED2) {
        uint64_t size = cursor_u64(&body);
        body = cursor_split(&body, MIN(size, cursor_left(&body)));
    }
    if (!inflater->stream)
        inflater->stream = ZSTD_createDStream();
    inflater->compressed = (ZSTD_inBuffer){.src = body.at, .size = cursor_left(&body)};
    inflater->has_more = true;
    inflater->produced = 0;
}

struct error *inflater_next(struct inflater *inflater, struct record *record)
{
    struct buffer *buffer = &inflater->buffer;
    while (!record_parse(&buffer->unread, buffer->block, record)) {
        if (cursor_left(&buffer->unread) >= MAX(record->size, sizeof(struct perf_event_header)))
            return error_new("a compressed record holds one of impossible size");
        if (!inflater->has_more)
            break;
        ZSTD_outBuffer plain = {0};
        plain.dst = buffer_room(buffer, &plain.size);
        size_t status = ZSTD_decompressStream(inflater->stream, &plain, &inflater->compressed);
        if (ZSTD_isError(status))
            return error_new("zstd says: %s", ZSTD_getErrorName(status));
        buffer_grow(buffer, plain.pos);
        inflater->has_more =
            inflater->compressed.pos < inflater->compressed.size || plain.pos == plain.size;
        inflater->produced += plain.pos;
        if (inflater->produced > LIMIT_INFLATED_BYTES)
            return error_new("a compressed record expands beyond the limit of %d MiB",
                             LIMIT_INFLATED_BYTES >> 20);
    }
    return NULL;
}

void inflater_clear(struct inflater *inflater)
{
    ZSTD_freeDStream(inflater->stream);
    buffer_clear(&inflater->buffer);
}
