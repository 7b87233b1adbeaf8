// SPDX-License-Identifier: GPL-3.0-or-later
// The files that reading commands write with -o.
#pragma once

#include "base/output.h"
#include "cli/reading.h"

// The extension of the file's name, with its dot; or `otherwise` if it has none.
const char *result_extension(const char *path, const char *otherwise);
// Fails if writing `path` would replace `input`, which may be "-" or NULL.
MUST_CHECK struct error *result_spare(const char *path, const char *input);
// Opens `reading->output` as output_open() does, but never replaces a recording or another input.
MUST_CHECK struct error *result_open(const struct reading *reading, mode_t mode,
                                     struct output **result);
// Like output_commit(), and says what to open the file with.
MUST_CHECK struct error *result_commit(struct output *output, const char *path, const char *viewer);
