// SPDX-License-Identifier: GPL-3.0-or-later
// The text of source files, as far as they are the ones that were compiled.
#pragma once

#include "symbols/symbols.h"

struct source_options {
    const char *directory; // where to look for a file that is missing or in doubt; or NULL
    bool shows_changed;    // files too, though they are still reported
};

struct sources;

// Borrows the options. `recorded_at` is in nanoseconds since 1970.
struct sources *sources_new(const struct source_options *options, int64_t recorded_at);
void sources_free(struct sources *sources);
DEFINE_OWNED(sources)

// Notes a line of a file that `binary`, or generated code for NULL, was compiled from. Returns the
// file's index. It reads nothing. The frame must have a file, and outlive `sources`.
uint32_t sources_add(struct sources *sources, struct binary *binary,
                     const struct source_frame *frame);
// Cleaned, as the debug information has it.
const char *sources_path(const struct sources *sources, uint32_t file);
// A new string: the line, cleaned and without tabs. NULL if the file is missing or has changed.
char *sources_text(struct sources *sources, uint32_t id, uint32_t line);
// "source not found" and the like, once its text has been asked for; or NULL if it is sound.
const char *sources_doubt(const struct sources *sources, uint32_t file);
// New sentences on the files whose text was asked for, and is missing, changed or in doubt.
GStrv sources_doubts(const struct sources *sources);
