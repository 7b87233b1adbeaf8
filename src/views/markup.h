// SPDX-License-Identifier: GPL-3.0-or-later
// Writing SVG and HTML in which users' text stays text.
#pragma once

#include "views/json.h"

#include <glib.h>

// Like fprintf(), but each argument is escaped. Strings must have been through text_clean().
void markup_print(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Writes the element from which a page's script reads its data, and releases the value.
void markup_print_data(FILE *stream, json_t *value);
// The opening tag, the style, the background and the title.
void markup_start_svg(FILE *stream, const char *title, size_t width, size_t height);

// A new string of at most `length` characters, which ends in an ellipsis if it was cut.
char *text_shorten(const char *text, size_t length);
