// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/json.h"

#include "base/text.h"

#include <glib.h>

json_t *json_count(uint64_t count)
{
    return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

json_t *json_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    g_autofree char *clean = text_clean(bytes);
    return json_string(clean);
}

// A failed write shows in the stream's error flag.
static void print(json_t *value, size_t flags, FILE *stream)
{
    json_dumpf(value, stream, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

void json_print(json_t *value, FILE *stream)
{
    print(value, JSON_INDENT(2), stream);
    fputc('\n', stream);
}

void json_print_compact(json_t *value, FILE *stream)
{
    print(value, JSON_COMPACT, stream);
}
