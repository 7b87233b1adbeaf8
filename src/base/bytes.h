// SPDX-License-Identifier: GPL-3.0-or-later
// Appends fields to a growing array: the reverse of a cursor.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void bytes_put(GByteArray *bytes, const void *data, size_t size)
{
    if (size)
        g_byte_array_append(bytes, data, size);
}

static inline void bytes_put_u32(GByteArray *bytes, uint32_t value)
{
    bytes_put(bytes, &value, sizeof value);
}

static inline void bytes_put_u64(GByteArray *bytes, uint64_t value)
{
    bytes_put(bytes, &value, sizeof value);
}

static inline void bytes_put_string(GByteArray *bytes, const char *string)
{
    bytes_put(bytes, string, strlen(string) + 1);
}

// Appends zeros until what follows `start` is a multiple of 8 bytes.
static inline void bytes_pad(GByteArray *bytes, size_t start)
{
    bytes_put(bytes, &(uint64_t){0}, (start - bytes->len) % 8);
}
