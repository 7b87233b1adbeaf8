// SPDX-License-Identifier: GPL-3.0-or-later
// Names from recordings and binaries are arbitrary bytes.
#pragma once

// Returns a new string of valid UTF-8 in which each control character has become U+FFFD.
char *text_clean(const char *bytes);
// Returns a new string that a shell reads as this one word, with quotes only if it needs them.
char *text_shell_word(const char *bytes);
