// SPDX-License-Identifier: GPL-3.0-or-later
// A result file that replaces its predecessor only once it is whole.
#pragma once

#include "base/error.h"
#include "base/guard.h"

#include <stdio.h>
#include <sys/types.h>

struct output {
    FILE *stream;
    char *path;      // NULL for standard output
    char *temporary; // NULL when writing in place: to a descriptor, a pipe or a device
    uid_t user;      // with whose rights the file gets its name; see base/user.h
};

// True for NULL, "-", and the likes of /dev/stdout.
bool output_is_standard(const char *path);
// The umask applies to `mode`. Under sudo, the file belongs to the user who ran that, if they could
// have created it themselves.
MUST_CHECK struct error *output_open(const char *path, mode_t mode, struct output **result);
// For a path of our own choice: whatever lies there is replaced, with the rights of `user`, by a
// file that only that user can read.
MUST_CHECK struct error *output_open_private(const char *path, uid_t user, struct output **result);
// Reports any earlier failure of the stream, and gives the file its name.
MUST_CHECK struct error *output_commit(struct output *output);
// Removes a file that was not committed.
void output_free(struct output *output);
DEFINE_OWNED(output)
