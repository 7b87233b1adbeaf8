// SPDX-License-Identifier: GPL-3.0-or-later
// The GNU build id of a file.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    BUILD_ID_MAX = 20 // perf.data keeps no more
};

struct build_id {
    uint8_t size; // 0 if there is none
    uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

static inline struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = size < BUILD_ID_MAX ? size : BUILD_ID_MAX};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

// Old recordings pad short ids with zeros and lose their size.
static inline bool build_id_equal(const struct build_id *left, const struct build_id *right)
{
    return !left->size == !right->size && memcmp(left->bytes, right->bytes, BUILD_ID_MAX) == 0;
}

static inline struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text hex = {0};
    for (unsigned i = 0; i < id->size; i++) { // for every mapping, where printf would be slow
        hex.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
    }
    return hex;
}
