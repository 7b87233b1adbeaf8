// SPDX-License-Identifier: GPL-3.0-or-later
// Appends fields and records to a growing array: the reverse of a cursor.
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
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

// Returns where the record starts, for bytes_end_record().
static inline size_t bytes_begin_record(GByteArray *bytes, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    bytes_put(bytes, &header, sizeof header);
    return bytes->len - sizeof header;
}

static inline void bytes_end_record(GByteArray *bytes, size_t start)
{
    g_assert(bytes->len - start <= UINT16_MAX);
    uint16_t size = bytes->len - start;
    memcpy(bytes->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}
