// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/text.h"

#include <glib.h>
#include <stdbool.h>

// Beside the C0 and C1 controls: line separators, the marks that reorder text on a terminal, and
// the two characters that XML forbids.
static bool is_control(gunichar c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

char *text_clean(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    GString *clean = g_string_sized_new(strlen(valid));
    const char *kept = valid;
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        if (!g_ascii_isprint(*at) && is_control(g_utf8_get_char(at))) {
            g_string_append_len(clean, kept, at - kept);
            g_string_append(clean, "\ufffd");
            kept = g_utf8_next_char(at);
        }
    }
    return g_string_free(g_string_append(clean, kept), FALSE);
}

char *text_shell_word(const char *bytes)
{
    size_t plain = strspn(bytes, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./");
    return plain && !bytes[plain] ? g_strdup(bytes) : g_shell_quote(bytes);
}
