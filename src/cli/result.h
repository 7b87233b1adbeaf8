// SPDX-License-Identifier: GPL-3.0-or-later
// The files that flame, diff and export write.
#pragma once

#include "base/output.h"

// The extension of the file's name, with its dot; or `otherwise` if it has none.
const char *result_extension(const char *path, const char *otherwise);
// Like output_open(), but never replaces a recording.
MUST_CHECK struct error *result_open(const char *path, struct output **result);
// Like output_commit(), and says what to open the file with.
MUST_CHECK struct error *result_commit(struct output *output, const char *path, const char *viewer);
