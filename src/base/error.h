// SPDX-License-Identifier: GPL-3.0-or-later
// A function that can fail returns a `struct error *`: NULL for success, or a message that the
// caller now owns. Results come back through pointers. Running out of memory ends the program.
#pragma once

#include <glib.h>
#include <stdbool.h>

struct error {
    char *message; // the cause and then the remedy, lower case, with no final full stop
    int errnum;    // or 0
    bool is_usage; // the command line was wrong
};

#define MUST_CHECK __attribute__((warn_unused_result))

MUST_CHECK struct error *error_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
MUST_CHECK struct error *error_usage(const char *format, ...) G_GNUC_PRINTF(1, 2);
// "MESSAGE: No such file or directory"
MUST_CHECK struct error *error_from_errno(int errnum, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Puts "CONTEXT: " in front. NULL stays NULL.
MUST_CHECK struct error *error_wrap(struct error *error, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
// Returns `first` if it is set, else `second`; frees the one it drops.
MUST_CHECK struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

#define TRY(call)                      \
    do {                               \
        struct error *tried_ = (call); \
        if (tried_)                    \
            return tried_;             \
    } while (0)
