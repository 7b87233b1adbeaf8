// SPDX-License-Identifier: GPL-3.0-or-later
// Encodes a `struct recording` for a file or a pipe: the reverse of header.h and metadata.h.
#pragma once

#include "base/error.h"
#include "perfdata/recording.h"

enum {
    COMPRESSION_LEVEL = 1,
    COMPRESSION_PIECE = 60000, // the most that one compressed record holds
};

struct description {
    const struct recording *recording;
    const struct perf_event_attr *attrs; // in place of the events' own
    size_t event_count;
    bool is_compressed;
};

struct file_section {
    uint64_t offset, size;
};

struct file_header {
    char magic[8];
    uint64_t size, attr_size;
    struct file_section attrs, data, event_types;
    uint64_t features[4];
};

// Each appends all that precedes the records.
void describe_file(const struct description *description, struct file_header *header,
                   GByteArray *bytes);
MUST_CHECK struct error *describe_pipe(const struct description *description, GByteArray *bytes);
// Appends what follows the records of a file, and enters it in the header.
void describe_features(const struct description *description, struct file_header *header,
                       GByteArray *bytes);
// Appends the notes that start our records. Unlike features, they outlast a killed recorder.
void describe_in_notes(const struct description *description, GByteArray *bytes);
