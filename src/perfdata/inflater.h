// SPDX-License-Identifier: GPL-3.0-or-later
// The records inside compressed records: one zstd stream, cut without regard for its contents.
#pragma once

#include "base/error.h"
#include "perfdata/buffer.h"

#include <zstd.h>

// Zero is the state before the first compressed record.
struct inflater {
    ZSTD_DStream *stream;
    ZSTD_inBuffer compressed;
    bool has_more;
    uint64_t produced; // from the current record
    struct buffer buffer;
};

// The record's bytes must stay until inflater_next() has run dry.
void inflater_feed(struct inflater *inflater, const struct record *compressed);
// Leaves `record->bytes` NULL when it needs another compressed record.
MUST_CHECK struct error *inflater_next(struct inflater *inflater, struct record *record);
void inflater_clear(struct inflater *inflater);
