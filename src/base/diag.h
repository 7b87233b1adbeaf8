// SPDX-License-Identifier: GPL-3.0-or-later
// One line on standard error, safe from any thread, with control characters removed.
#pragma once

#include <glib.h>

void diag_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void diag_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
