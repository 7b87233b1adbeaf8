// SPDX-License-Identifier: LGPL-3.0-or-later
// The bounds-checked reader behind all parsing. A read past the end yields zero and marks the
// cursor as failed for good, so a parser reads a whole structure and then checks once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "all formats read are little-endian");

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes;
    return (struct cursor){.at = start, .end = size ? start + size : start};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

// Steps over `size` bytes and returns where they start, or NULL.
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size)
        cursor->at += size;
    return start;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

// Steps over `size` bytes and returns a cursor confined to them.
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return cursor->failed ? *cursor : cursor_over(start, size);
}

// A cursor over `size` bytes that start `offset` bytes ahead.
static inline struct cursor cursor_slice(struct cursor cursor, uint64_t offset, uint64_t size)
{
    cursor_take(&cursor, offset);
    return cursor_split(&cursor, size);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
    const uint8_t *from = cursor_take(cursor, size);
    if (from)
        memcpy(to, from, size);
    else
        memset(to, 0, size);
}

#define CURSOR_READER(name, type)                  \
    static inline type name(struct cursor *cursor) \
    {                                              \
        type value;                                \
        cursor_copy(cursor, &value, sizeof value); \
        return value;                              \
    }
CURSOR_READER(cursor_u8, uint8_t)
CURSOR_READER(cursor_u16, uint16_t)
CURSOR_READER(cursor_u32, uint32_t)
CURSOR_READER(cursor_u64, uint64_t)
#undef CURSOR_READER

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40))
        value |= UINT64_MAX << shift;
    return value;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

// A NUL-terminated string in place, or "" on failure.
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_take(cursor, (size_t)(nul - cursor->at) + 1);
}
