// SPDX-License-Identifier: GPL-3.0-or-later
// Reads perf.data, in file or pipe mode, compressed or not. A file that is cut or damaged part of
// the way yields the records before that point, and a warning.
#pragma once

#include "perfdata/record.h"

struct reader;

// "-" is standard input. On return the recording has its events and all that precedes its data.
MUST_CHECK struct error *reader_open(const char *path, unsigned threads, struct reader **result);
void reader_free(struct reader *reader);
DEFINE_OWNED(reader)

// Valid as long as the reader, which must also outlive every held block.
struct source *reader_source(struct reader *reader);
// From 0 to 1, or negative if the size is not known.
double reader_progress(const struct reader *reader);
