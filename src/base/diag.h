// SPDX-License-Identifier: GPL-3.0-or-later
// Notes and warnings. Nothing below cli/ prints: each is one line, without control characters, that
// goes to the program's hook. Safe from any thread.
#pragma once

#include <glib.h>
#include <stdbool.h>

void diag_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void diag_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

struct diag_hook {
    // Called on the thread that has something to say.
    void (*show)(const struct diag_hook *hook, bool is_warning, const char *line);
};

// The hook is borrowed, and takes the place of any earlier one.
void diag_set_hook(const struct diag_hook *hook);
